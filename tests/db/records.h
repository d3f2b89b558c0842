// Records for the tests of db/.
#ifndef TUNE_TESTS_DB_RECORDS_H
#define TUNE_TESTS_DB_RECORDS_H

#include "db/db.h"
#include "tests/support/scratch.h"

static const RecordKey h100 = {
    .definition = "size N", .shape = "N=8", .target = "h100", .workload = "copy", .bytes = 32};

static inline Record estimate(const char *schedule, double time_us, const char *checked_on) {
    return (Record){SOURCE_ESTIMATED, "", schedule, .time_us = time_us, .checked_on = checked_on};
}

static inline Record measurement(const char *schedule, double time_us) {
    return (Record){SOURCE_MEASURED, "GPU", schedule, .time_us = time_us, .checked_on = "gpu"};
}

static inline tune_status count_trials(void *total, const RecordKey *key, int64_t trials) {
    (void)key;
    *(int64_t *)total += trials;
    return TUNE_OK;
}

#endif
