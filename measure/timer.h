// Turns a runner's readings into times that can be compared. Statuses are the runner's.
#ifndef TUNE_MEASURE_TIMER_H
#define TUNE_MEASURE_TIMER_H

#include "measure/runner.h"

typedef struct {
    double time_us;
    double low_us, high_us; // The quartiles of the readings.
    /// The first contestant's time over this one's, round by round: the median and the quartiles.
    /// Only timer_compare sets them.
    double speedup, speedup_low, speedup_high;
    bool cut_short;   // So much slower than the best that a glance was enough.
    bool is_anchor;   // Later candidates are timed beside this one.
    const char *mode; // For the record, as in "cold L2, rotating buffers, graph". Static.
} Timing;

/// Times the candidates of one problem, one after another. Start one as
/// `Timer timer = {.runner = runner}`.
typedef struct {
    Runner *runner;
    bool warm_cache;
    double best_us; // A candidate is cut short by this. It may be lowered.
    /// Empty unless the anchor failed during the latest timer_screen, which then dropped it.
    char anchor_fault[512];
    // Private. The anchor is an earlier candidate, timed beside each new one to cancel drift.
    Arena *anchor_arena;
    Executable anchor;
    double anchor_us;
} Timer;

void timer_free(Timer *timer);

/// Continues the scale of an earlier timer, which gave this checked candidate `time_us`.
void timer_resume(Timer *timer, const Executable *candidate, double time_us);

/// Continues the scale of another timer, on another device of the same kind.
void timer_follow(Timer *timer, const Timer *other);

/// A quick time for a checked candidate, on the scale of those that came before it.
/// A failure is the candidate's own, never the anchor's.
tune_status timer_screen(Timing *out, Timer *timer, const Executable *candidate);

/// Times the leaders again, interleaved and at length: these are the times to report. With
/// `with_library`, `out` has one more entry, for cuBLASLt.
tune_status timer_compare(Timing *out, Timer *timer, const Executable *const *leaders, int count,
                          bool with_library);

/// What timer_compare asks of a runner, and makes of the answer.
enum { COMPARE_ROUNDS = 21, COMPARE_SPAN_US = 4000 };
void timer_summarize(Timing *out, const Reading *readings, int rounds, int contestants);

#endif
