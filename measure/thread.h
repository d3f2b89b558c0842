// The library's own threads.
#ifndef TUNE_MEASURE_THREAD_H
#define TUNE_MEASURE_THREAD_H

#include "base/error.h"

#include <pthread.h>

/// How long anything waits before it asks again whether it was cancelled.
enum { PATIENCE_MS = 50 };

/// With every signal blocked, so that the caller's handlers run on the caller's threads.
tune_status thread_start(pthread_t *out, void *(*run)(void *), void *argument);

void condition_init(pthread_cond_t *condition);
/// Until it is signalled, or for PATIENCE_MS.
void condition_wait_briefly(pthread_cond_t *condition, pthread_mutex_t *mutex);

#endif
