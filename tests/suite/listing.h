#ifndef TUNE_TESTS_SUITE_LISTING_H
#define TUNE_TESTS_SUITE_LISTING_H

#include "suite/suite.h"
#include "tests/support/test.h"

Bytes bytes_of(const char *text);
/// `workload` and `tokens` may be NULL.
Suite suite_for(Arena *arena, const char *workload, const char *tokens);
/// A line "WORKLOAD SHAPE xCOUNT" for each entry.
const char *suite_listing(const Suite *suite);

#endif
