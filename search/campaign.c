#include "search/campaign.h"

#include "base/clock.h"
#include "search/budget.h"
#include "target/roofline.h"

#include <math.h>

enum {
    LEAST_DEFAULT_TRIALS = 2000,
    DEFAULT_TRIALS_EACH = 500,
    RESCUE_TRIALS = 64, // The most that are added if none of a problem's few compiles cleanly.
    FEW_TRIALS = 8,
    HELD_DIVISOR = 3,
};
static const double SEARCHING_SHARE = 0.8; // Of the time allowed. The rest is for the leaders.
static const double NO_TIME_S = 1e-9;      // Since 0 would mean no limit.

typedef struct {
    Campaign *campaign;
    Arena *arena;
    const Tuning *tuning;
    Budget budget;
    Standing *standings;
    const char *device; // As the records name it.
    double began_s;
    int current;
    tune_stop last_stop; // Why the latest slice ended.
    int settled;         // Problems whose leaders are done; -1 until the trials are.
} Run;

typedef struct {
    Arena *arena;
    VEC(double) bests; // After each trial.
} History;

static tune_status note_trial(void *context, const Record *record) {
    History *history = context;
    double best = history->bests.count ? history->bests.items[history->bests.count - 1] : INFINITY;
    VEC_PUSH(history->arena, &history->bests, record->failure ? best : fmin(best, record->time_us));
    return TUNE_OK;
}

static tune_status read_standing(Run *run, int index) {
    History history = {arena_new()};
    tune_status status = db_each_record(run->tuning->db, &run->campaign->problems[index].key,
                                        run->budget.measures ? SOURCE_MEASURED : SOURCE_ESTIMATED,
                                        run->device, note_trial, &history);
    Standing *standing = &run->standings[index];
    int trials = history.bests.count;
    standing->trials = trials;
    standing->best_us = trials ? history.bests.items[trials - 1] : INFINITY;
    standing->halfway_us = trials ? history.bests.items[(trials - 1) / 2] : INFINITY;
    arena_free(history.arena);
    return status;
}

static double seconds_until(const Run *run, double share) {
    return run->began_s + share * run->tuning->options.seconds - clock_seconds();
}

static double trials_seconds_left(const Run *run, int64_t done, int64_t total) {
    int64_t fresh = done - run->campaign->total.earlier_trials;
    double left_s = run->budget.timed ? fmax(0, seconds_until(run, SEARCHING_SHARE)) : INFINITY;
    if (fresh > 0 && total > 0)
        left_s =
            fmin(left_s, (clock_seconds() - run->began_s) * (double)(total - done) / (double)fresh);
    return isfinite(left_s) ? left_s : -1;
}

static void show_whole(void *context, const tune_progress *part) {
    const Run *run = context;
    bool measures = run->budget.measures;
    tune_phase trying = measures ? TUNE_PHASE_MEASURING : TUNE_PHASE_ESTIMATING;
    tune_progress whole = {.phase = trying, .measured = measures, .seconds_left = -1};
    for (int i = 0; i < run->campaign->count; i++) {
        const Standing *standing = &run->standings[i];
        whole.done += i == run->current && part->phase == trying ? part->done : standing->trials;
        if (!run->campaign->problems[i].error)
            whole.best_time_us += standing->count * standing->best_us;
    }
    whole.best_time_us = isfinite(whole.best_time_us) ? whole.best_time_us : 0;
    if (run->settled >= 0) {
        whole.phase = measures ? TUNE_PHASE_COMPARING : TUNE_PHASE_CHECKING;
        whole.done = run->settled;
        whole.total = run->campaign->count;
    } else {
        whole.total = run->budget.trials == INT64_MAX ? 0 : max_i64(run->budget.trials, whole.done);
        whole.seconds_left = trials_seconds_left(run, whole.done, whole.total);
    }
    run->tuning->options.progress(run->tuning->options.user, &whole);
}

static bool is_cancelled(void *context) {
    const tune_search_options *options = &((const Run *)context)->tuning->options;
    return options->cancelled && options->cancelled(options->user);
}

static void give_up(Run *run, int index) {
    Campaigner *problem = &run->campaign->problems[index];
    problem->error = arena_strdup(run->arena, error_message());
    run->standings[index].closed = true;
    if (run->campaign->gave_up)
        run->campaign->gave_up(run->tuning->options.user, problem);
}

// Whatever else fails, such as the database, would fail for the next problem too.
static bool concerns_one_problem(tune_status status) {
    return status == TUNE_ERR_NOT_FOUND || status == TUNE_ERR_UNAVAILABLE ||
           status == TUNE_ERR_SCHEDULE || status == TUNE_ERR_REJECTED || failure_kind(status);
}

static tune_status search(Run *run, Slice slice, double seconds, bool postpones_final) {
    Campaigner *problem = &run->campaign->problems[slice.problem];
    Tuning tuning = *run->tuning;
    tuning.problem = problem->problem;
    tuning.key = problem->key;
    tuning.postpones_final = postpones_final;
    tuning.checks_one_leader = true; // Checks take most of the time that there is without a GPU.
    tuning.options.trials = slice.trials;
    tuning.options.seconds = seconds;
    tuning.options.progress = tuning.options.progress ? show_whole : NULL;
    tuning.options.cancelled = is_cancelled;
    tuning.options.user = run;
    run->current = slice.problem;
    const tune_summary *summary;
    tune_status status = tuner_search(&summary, run->arena, &tuning);
    if (summary) {
        tune_summary before = problem->summary;
        problem->summary = *summary;
        problem->summary.earlier_trials = before.earlier_trials;
        problem->summary.seconds += before.seconds;
        problem->summary.stop = run->standings[slice.problem].closed ? before.stop : summary->stop;
        tune_summary *total = &run->campaign->total;
        total->other_gpu = summary->other_gpu;
        total->cost_model = summary->cost_model;
        total->why_not_learned = summary->why_not_learned;
    }
    return status;
}

static double seconds_option(const Run *run, double share) {
    return run->tuning->options.seconds > 0 ? fmax(NO_TIME_S, seconds_until(run, share)) : 0;
}

static tune_status run_slice(Run *run, Slice slice) {
    Standing *standing = &run->standings[slice.problem];
    int64_t before = standing->trials;
    double began_s = clock_seconds();
    tune_status status = search(run, slice, seconds_option(run, SEARCHING_SHARE), true);
    if (status != TUNE_OK && status != TUNE_ERR_NOT_FOUND) { // There need be no winner yet.
        if (!concerns_one_problem(status))
            return status;
        give_up(run, slice.problem);
    }
    TRY(read_standing(run, slice.problem));
    if (standing->trials > before)
        standing->seconds_per_trial =
            (clock_seconds() - began_s) / (double)(standing->trials - before);
    standing->closed |= standing->trials < slice.trials;
    run->last_stop = run->campaign->problems[slice.problem].summary.stop;
    return TUNE_OK;
}

static tune_status spend_budget(Run *run) {
    Campaign *campaign = run->campaign;
    for (Slice slice; budget_next(&slice, &run->budget, run->standings, campaign->count);) {
        if (run->budget.timed && seconds_until(run, SEARCHING_SHARE) <= 0)
            break;
        TRY(run_slice(run, slice));
    }
    return TUNE_OK;
}

static void note_early_stop(Run *run) {
    Campaign *campaign = run->campaign;
    int64_t trials = 0;
    for (int i = 0; i < campaign->count; i++)
        trials += run->standings[i].trials;
    if (trials < run->budget.trials)
        campaign->total.stop = run->budget.timed && seconds_until(run, SEARCHING_SHARE) <= 0
                                   ? TUNE_STOP_TIME
                                   : run->last_stop;
}

static tune_status settle(Run *run, int index) {
    const Standing *standing = &run->standings[index];
    Slice slice = {index, max_i64(standing->trials, 1)};
    tune_status status = search(run, slice, seconds_option(run, 1), false);
    bool can_rescue = !run->budget.measures && standing->trials > 0;
    for (int more = 1; can_rescue && status == TUNE_ERR_NOT_FOUND && more <= RESCUE_TRIALS;
         more *= 2) {
        slice.trials = standing->trials + more;
        status = search(run, slice, seconds_option(run, 1), false);
    }
    if (status != TUNE_OK && !concerns_one_problem(status))
        return status;
    if (status != TUNE_OK)
        give_up(run, index);
    return read_standing(run, index);
}

// An estimate does not tell whether a candidate compiles cleanly, and all of a few may not. So the
// problems with few are settled while there are still trials to give them.
static tune_status spend_and_rescue(Run *run) {
    run->budget.held = min_i64(RESCUE_TRIALS, run->budget.trials / HELD_DIVISOR);
    TRY(spend_budget(run));
    for (int i = 0; i < run->campaign->count; i++)
        if (!run->campaign->problems[i].error && run->standings[i].trials < FEW_TRIALS)
            TRY(settle(run, i));
    run->budget.held = 0;
    return spend_budget(run);
}

static tune_status settle_all(Run *run) {
    for (run->settled = 0; run->settled < run->campaign->count; run->settled++)
        if (!run->campaign->problems[run->settled].error)
            TRY(settle(run, run->settled));
    return TUNE_OK;
}

// Without a GPU a problem meets the memory only in the end, and by then the largest one would have
// drawn most of the budget.
static tune_status check_size(const RecordKey *key, const DeviceInfo *device) {
    if (device->memory_bytes <= 0 || key->bytes <= (double)device->memory_bytes)
        return TUNE_OK;
    return error_set(TUNE_ERR_UNAVAILABLE,
                     "the problem needs at least %.0f bytes (%.1f GiB) of the %s%s's memory, and "
                     "at most %lld are free",
                     key->bytes, key->bytes / (1 << 30), device->emulated ? "emulated " : "",
                     device->name, (long long)device->memory_bytes);
}

static tune_status enter(Run *run, int index) {
    Campaigner *problem = &run->campaign->problems[index];
    Standing *standing = &run->standings[index];
    standing->count = (double)problem->count;
    standing->roofline_us =
        roofline_us(run->tuning->target, problem->key.flops, problem->key.bytes);
    TRY(read_standing(run, index));
    problem->summary = (tune_summary){.trials = standing->trials,
                                      .earlier_trials = standing->trials,
                                      .device = run->campaign->total.device};
    run->campaign->total.earlier_trials += standing->trials;
    if (check_size(&problem->key, &run->tuning->runner->device) != TUNE_OK)
        give_up(run, index);
    return TUNE_OK;
}

static Budget plan_budget(const Tuning *tuning, int count) {
    const tune_search_options *options = &tuning->options;
    Budget budget = {options->trials, options->seconds > 0,
                     runner_measures(tuning->runner, tuning->target)};
    if (!budget.trials)
        budget.trials = budget.timed && budget.measures
                            ? INT64_MAX
                            : max_i64(LEAST_DEFAULT_TRIALS, (int64_t)DEFAULT_TRIALS_EACH * count);
    return budget;
}

static tune_status run_phases(Run *run) {
    for (int i = 0; i < run->campaign->count; i++)
        TRY(enter(run, i));
    TRY(run->budget.measures ? spend_budget(run) : spend_and_rescue(run));
    note_early_stop(run);
    return settle_all(run);
}

tune_status campaign_run(Campaign *campaign, Arena *arena, const Tuning *tuning) {
    Run run = {campaign,
               arena,
               tuning,
               plan_budget(tuning, campaign->count),
               ARENA_ARRAY(arena, Standing, campaign->count),
               .began_s = clock_seconds(),
               .settled = -1};
    run.device = run.budget.measures ? arena_strdup(arena, tuning->runner->device.name) : "";
    tune_summary *total = &campaign->total;
    *total = (tune_summary){.device = run.budget.measures ? run.device : NULL};
    tune_status status = run_phases(&run);
    for (int i = 0; i < campaign->count; i++)
        total->trials += max_i64(campaign->problems[i].summary.trials, run.standings[i].trials);
    total->stop = status == TUNE_ERR_INTERRUPTED ? TUNE_STOP_CANCELLED : total->stop;
    total->seconds = clock_seconds() - run.began_s;
    return status;
}
