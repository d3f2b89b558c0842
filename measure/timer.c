#include "measure/timer.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    GLANCE_ROUNDS = 2,
    SCREEN_ROUNDS = 5,
    SCREEN_SPAN_US = 500,
    CPU_SPANS = 16,          // How many spans a run on the cpu may take before rounds are left out.
    LAUNCH_OVERHEAD_US = 20, // The most that the host adds to a single launch.
};

// Beyond what noise and drift can explain.
static const double hopeless_factor = 2;

static const char *mode_name(const Reading *reading, bool in_graph) {
    static const char *const names[][2] = {
        [CACHE_WARM] = {"warm L2, single launches", "warm L2, graph"},
        [CACHE_ROTATED] = {"cold L2, rotating buffers, single launches",
                           "cold L2, rotating buffers, graph"},
        [CACHE_FLUSHED] = {"cold L2, flushed, single launches", "cold L2, flushed, graph"},
        [CACHE_UNKNOWN] = {"the caller's runner", "the caller's runner"},
    };
    if (reading->on_cpu)
        return reading->cache == CACHE_WARM ? "warm caches" : "cold caches, rotating buffers";
    return names[reading->cache][in_graph];
}

typedef struct {
    double low, median, high;
} Quartiles;

static int compare_doubles(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static Quartiles quartiles(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, compare_doubles);
    return (Quartiles){values[count / 4], (values[(count - 1) / 2] + values[count / 2]) / 2,
                       values[count - 1 - count / 4]};
}

// The clock may change from round to round, but hardly within one. So each contestant's time is
// the first one's, scaled by the median of their ratios.
void timer_summarize(Timing *out, const Reading *readings, int rounds, int contestants) {
    assert(rounds > 0 && rounds <= COMPARE_ROUNDS);
    for (int i = 0; i < contestants; i++) {
        double times[COMPARE_ROUNDS], speedups[COMPARE_ROUNDS];
        for (int round = 0; round < rounds; round++) {
            const Reading *row = &readings[(ptrdiff_t)round * contestants];
            times[round] = row[i].time_us;
            speedups[round] = row[0].time_us / row[i].time_us;
        }
        Quartiles time = quartiles(times, rounds), speedup = quartiles(speedups, rounds);
        out[i] = (Timing){.time_us = i ? out[0].time_us / speedup.median : time.median,
                          .low_us = time.low,
                          .high_us = time.high,
                          .speedup = speedup.median,
                          .speedup_low = speedup.low,
                          .speedup_high = speedup.high,
                          .mode = mode_name(&readings[i], true)};
    }
}

// One run on a cpu can be far longer than a span. Then it is steady enough for fewer rounds.
static int affordable_rounds(const Timer *timer, const TimingRequest *request) {
    double rounds = request->rounds * CPU_SPANS * request->span_us / timer->best_us;
    if (!timer->runner->device.cpu || rounds >= request->rounds)
        return request->rounds;
    return (int)fmax(rounds, request->rounds == COMPARE_ROUNDS ? 3 : 1) | 1;
}

static tune_status time_and_summarize(Timing *out, Timer *timer, TimingRequest request) {
    request.rounds = affordable_rounds(timer, &request);
    request.warm_cache = timer->warm_cache;
    int contestants = request.count + request.with_library;
    Arena *arena = arena_new();
    Reading *readings = ARENA_ARRAY(arena, Reading, request.rounds * contestants);
    tune_status status = timer->runner->time(timer->runner, readings, &request);
    if (status == TUNE_OK)
        timer_summarize(out, readings, request.rounds, contestants);
    arena_free(arena);
    return status;
}

tune_status timer_compare(Timing *out, Timer *timer, const Executable *const *leaders, int count,
                          bool with_library) {
    return time_and_summarize(out, timer,
                              (TimingRequest){.executables = leaders,
                                              .count = count,
                                              .with_library = with_library,
                                              .rounds = COMPARE_ROUNDS,
                                              .span_us = COMPARE_SPAN_US});
}

static tune_status glance(Timing *out, Timer *timer, const Executable *candidate) {
    Reading readings[GLANCE_ROUNDS];
    TimingRequest request = {.executables = &candidate,
                             .count = 1,
                             .warm_cache = timer->warm_cache,
                             .rounds = GLANCE_ROUNDS};
    TRY(timer->runner->time(timer->runner, readings, &request));
    double fastest_us = fmin(readings[0].time_us, readings[1].time_us);
    *out = (Timing){
        .time_us = fastest_us,
        .low_us = fastest_us,
        .high_us = fmax(readings[0].time_us, readings[1].time_us),
        .cut_short = fastest_us > hopeless_factor * timer->best_us + LAUNCH_OVERHEAD_US,
        .mode = mode_name(&readings[0], false),
    };
    return TUNE_OK;
}

static void set_anchor(Timer *timer, const Executable *candidate, double time_us) {
    arena_free(timer->anchor_arena);
    timer->anchor_arena = arena_new();
    timer->anchor = executable_copy(timer->anchor_arena, candidate);
    timer->anchor_us = time_us;
}

void timer_resume(Timer *timer, const Executable *candidate, double time_us) {
    set_anchor(timer, candidate, time_us);
    timer->best_us = time_us;
}

void timer_follow(Timer *timer, const Timer *other) {
    set_anchor(timer, &other->anchor, other->anchor_us);
    timer->best_us = other->best_us;
}

static tune_status time_beside_anchor(Timing *out, Timer *timer, const Executable *candidate) {
    const Executable *pair[] = {&timer->anchor, candidate};
    Timing timings[2];
    TRY(time_and_summarize(
        timings, timer,
        (TimingRequest){
            .executables = pair, .count = 2, .rounds = SCREEN_ROUNDS, .span_us = SCREEN_SPAN_US}));
    *out = (Timing){.time_us = timer->anchor_us / timings[1].speedup,
                    .low_us = timer->anchor_us / timings[1].speedup_high,
                    .high_us = timer->anchor_us / timings[1].speedup_low,
                    .mode = timings[1].mode};
    return TUNE_OK;
}

static tune_status time_alone(Timing *out, Timer *timer, const Executable *executable) {
    return time_and_summarize(out, timer,
                              (TimingRequest){.executables = &executable,
                                              .count = 1,
                                              .rounds = SCREEN_ROUNDS,
                                              .span_us = SCREEN_SPAN_US});
}

static void anchor_on(Timing *timing, Timer *timer, const Executable *candidate) {
    set_anchor(timer, candidate, timing->time_us);
    timing->is_anchor = true;
}

// A fault names no kernel, so each of the two runs alone. If neither fails, they get another try.
static tune_status recover_from_fault(Timing *out, Timer *timer, const Executable *candidate) {
    TRY(time_alone(out, timer, candidate));
    tune_status status = time_alone(&(Timing){0}, timer, &timer->anchor);
    if (status == TUNE_OK)
        return time_beside_anchor(out, timer, candidate);
    if (!runner_blames(status))
        return status;
    snprintf(timer->anchor_fault, sizeof timer->anchor_fault, "%s", error_message());
    anchor_on(out, timer, candidate);
    timer->best_us = out->time_us; // The best may have been the anchor's.
    return TUNE_OK;
}

tune_status timer_screen(Timing *out, Timer *timer, const Executable *candidate) {
    timer->anchor_fault[0] = '\0';
    if (!timer->anchor_arena) {
        TRY(time_alone(out, timer, candidate));
        anchor_on(out, timer, candidate);
        timer->best_us = out->time_us;
        return TUNE_OK;
    }
    TRY(glance(out, timer, candidate));
    if (out->cut_short)
        return TUNE_OK;
    tune_status status = time_beside_anchor(out, timer, candidate);
    TRY(runner_blames(status) ? recover_from_fault(out, timer, candidate) : status);
    timer->best_us = fmin(timer->best_us, out->time_us);
    // A slow anchor would cost more time than the candidates, and feel the clock differently.
    if (out->time_us * hopeless_factor < timer->anchor_us)
        anchor_on(out, timer, candidate);
    return TUNE_OK;
}

void timer_free(Timer *timer) {
    arena_free(timer->anchor_arena);
    timer->anchor_arena = NULL;
}
