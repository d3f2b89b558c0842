#include "api/kernel.h"

tune_status tune_schedule_open(tune_schedule **out, const tune_problem *problem) {
    *out = NULL;
    REQUIRE(problem);
    Arena *arena = arena_new();
    *out = ARENA_NEW(arena, tune_schedule, arena, sched_new(arena, problem->problem));
    return TUNE_OK;
}

void tune_schedule_close(tune_schedule *schedule) {
    if (schedule)
        arena_free(schedule->arena);
}

tune_status tune_schedule_apply(tune_schedule *schedule, const char *format, ...) {
    REQUIRE(schedule);
    REQUIRE(format);
    Arena *scratch = arena_new();
    va_list arguments;
    va_start(arguments, format);
    const char *text = arena_vprintf(scratch, format, arguments);
    va_end(arguments);
    tune_status status = sched_parse(schedule->sched, text, "schedule");
    arena_free(scratch);
    return status;
}

const char *tune_schedule_text(const tune_schedule *schedule) {
    return sched_text(schedule->sched);
}
