#ifndef TUNE_TESTS_WORKLOAD_PROBLEMS_H
#define TUNE_TESTS_WORKLOAD_PROBLEMS_H

#include "tests/support/test.h"
#include "workload/workload.h"

/// `workload` is a built-in's name, or the text of the file "w".
tune_status try_problem(const Problem **out, Arena *arena, const char *workload, const char *shape);
const Problem *problem_of(Arena *arena, const char *workload, const char *shape);

#endif
