// The schedules that rules derive from a problem, as a space for a strategy: a draw applies the
// rules, and its estimate builds, postprocesses and scores the result.
#ifndef TUNE_SEARCH_SPACE_H
#define TUNE_SEARCH_SPACE_H

#include "postproc/postproc.h"
#include "search/reasons.h"
#include "search/rules.h"
#include "search/strategy.h"

typedef tune_status (*Rules)(Schedule *sched, const Target *target, Sampler *sampler);

typedef struct {
    const Problem *problem;
    Pipeline pipeline;
    Rules rules;
    Reasons rejected, refused;
    // The latest draw:
    Arena *scratch;
    Schedule *sched;
} ScheduleSpace;

/// Borrows the problem and the target. The space needs space_close, also after a failure.
tune_status space_open(ScheduleSpace *out, const Problem *problem, const Target *target,
                       Rules rules);
void space_close(ScheduleSpace *space);

/// The functions of a Space whose context is a ScheduleSpace.
tune_status space_draw(void *space, Sampler *sampler, uint64_t *identity);
tune_status space_estimate(void *space, double *time_us);

/// The text of the schedule that `answers` lead to. They come back complete, with their options.
tune_status space_follow(const char **schedule, Answers *answers, Arena *arena,
                         ScheduleSpace *space);

/// TUNE_ERR_NOT_FOUND, with an example of the commonest reason why candidates were lost.
tune_status space_explain_emptiness(const ScheduleSpace *space);

/// Candidates are the same if their schedules' text is.
uint64_t schedule_identity(const char *schedule);

/// The way from a schedule's text to a lowered program, with the errors of sched_parse, sched_build
/// and postproc_run. `*rejected_by` is NULL unless a postprocessor rejected it.
tune_status schedule_lower(Program *out, const char **rejected_by, Arena *arena,
                           const Problem *problem, const Pipeline *pipeline, const char *schedule,
                           const char *origin);

#endif
