#ifndef TUNE_BASE_CLOCK_H
#define TUNE_BASE_CLOCK_H

#include <time.h>

/// Since some fixed moment; setting the system's clock does not move it.
static inline double clock_seconds(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#endif
