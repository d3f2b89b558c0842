// Schedules that are edited step by step.
#ifndef TUNE_TESTS_SCHEDULE_FIXTURE_H
#define TUNE_TESTS_SCHEDULE_FIXTURE_H

#include "schedule/schedule.h"
#include "tests/harness/expect.h"

/// `workload` is as in an Experiment, and has its default sizes. NULL is matmul_bf16 at 128 cubed.
Schedule *fixture_schedule(Arena *arena, const char *workload);
/// Applies steps that are written on one line, with "; " between them.
tune_status fixture_apply(Arena *arena, Schedule *sched, const char *steps);
/// The built program as text, or why it cannot be built.
const char *fixture_ir(Arena *arena, const Schedule *sched);

#endif
