#include "tests/schedule/fixture.h"

#include "ir/print.h"

Schedule *fixture_schedule(Arena *arena, const char *workload) {
    Experiment experiment = {workload ? workload : "matmul_bf16", workload ? NULL : "128x128x128"};
    Outcome outcome;
    assert_ok(harness_schedule(&outcome, arena, &experiment));
    return sched_new(arena, outcome.problem);
}

tune_status fixture_apply(Arena *arena, Schedule *sched, const char *steps) {
    return sched_parse(sched, strchr(steps, ';') ? EDITED(arena, steps, "; ", "\n") : steps, "s");
}

const char *fixture_ir(Arena *arena, const Schedule *sched) {
    Program program;
    if (sched_build(&program, sched) != TUNE_OK)
        return arena_strdup(arena, error_message());
    return ir_print_program(arena, &program);
}
