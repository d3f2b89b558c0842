#include "search/learn/learner.h"

#include <math.h>
#include <string.h>

enum {
    HISTORY = 384,
    PROCESS_POINTS = 96, // Its cost grows with the cube of this.
    FIRST_FITTING_STEPS = 8,
    FITS_PER_STEP = 4, // Once the process has all of its points.
    LEAST_EXAMPLES = 8,
    // Trees grow for so many reports, and for one more with each EXAMPLES_PER_REPORT.
    LEAST_GROWTH = 2,
    EXAMPLES_PER_REPORT = 24,
};
static const float BORROWED_WEIGHT = 0.3F;
static const double TREES_SHARE = 0.35; // Of the vote.
static const double BORROWED_LEAD = 16; // Until about so many trials, borrowing trees have more.

void learner_open(Learner *learner, int feature_count, uint64_t seed) {
    Arena *arena = arena_new();
    *learner = (Learner){.arena = arena,
                         .fit_arena = arena_new(),
                         .lesson_arena = arena_new(),
                         .rng = {seed},
                         .questions = {.arena = arena, .feature_count = feature_count},
                         .history = history_new(arena, HISTORY, ~seed)};
}

void learner_close(Learner *learner) {
    trees_free(learner->growing.trees);
    trees_free(learner->forest.trees);
    arena_free(learner->lesson_arena);
    arena_free(learner->fit_arena);
    arena_free(learner->arena);
}

static Observation take_pending(Learner *learner, int index) {
    Observation taken = learner->pending[index];
    learner->pending_count--;
    memmove(&learner->pending[index], &learner->pending[index] + 1,
            sizeof taken * (size_t)(learner->pending_count - index));
    return taken;
}

void learner_expect(Learner *learner, uint64_t identity, const Point *point) {
    if (learner->pending_count == MOST_PENDING)
        take_pending(learner, 0);
    learner->pending[learner->pending_count++] = (Observation){*point, identity, .described = true};
}

void learner_report(Learner *learner, const Candidate *candidate, double cost) {
    int index = 0;
    while (index < learner->pending_count &&
           learner->pending[index].identity != candidate->identity)
        index++;
    Observation observation =
        index < learner->pending_count
            ? take_pending(learner, index)
            : (Observation){point_of(&learner->questions, candidate), candidate->identity};
    observation.cost = cost;
    history_add(&learner->history, &observation);
    learner->reports++;
}

static double surprise_of(const Scale *scale, const Observation *observation) {
    return scale_merit(scale, observation->cost) -
           scale_promise(scale, observation->point.estimate);
}

void learner_borrow(Learner *learner, const History *history) {
    Scale scale = history_scale(history);
    for (int i = 0; i < history->count; i++) {
        const Observation *observation = history->items[i];
        VEC_PUSH(learner->arena, &learner->borrowed,
                 (Example){observation->point, (float)surprise_of(&scale, observation)});
    }
}

static void plant(Learner *learner) {
    Arena *arena = learner->lesson_arena;
    arena_reset(arena);
    int own = learner->history.count, count = own + learner->borrowed.count;
    const Point **points = ARENA_ARRAY(arena, const Point *, count);
    float *labels = ARENA_ARRAY(arena, float, count), *weights = ARENA_ARRAY(arena, float, count);
    for (int i = 0; i < own; i++) {
        points[i] = &learner->history.items[i]->point;
        labels[i] = (float)surprise_of(&learner->scale, learner->history.items[i]);
        weights[i] = 1;
    }
    for (int i = own; i < count; i++) {
        points[i] = &learner->borrowed.items[i - own].point;
        labels[i] = learner->borrowed.items[i - own].surprise;
        weights[i] = BORROWED_WEIGHT;
    }
    Lesson lesson = {points_for_trees(arena, &learner->questions, points, count), labels, weights,
                     rng_next(&learner->rng)};
    learner->growing = (Forest){trees_begin(&lesson), learner->questions};
    learner->due_at = learner->reports + LEAST_GROWTH + count / EXAMPLES_PER_REPORT;
}

static tune_status harvest(Learner *learner) {
    TRY(trees_wait(learner->growing.trees));
    trees_free(learner->forest.trees);
    learner->forest = learner->growing;
    learner->growing.trees = NULL;
    learner->forests++;
    return TUNE_OK;
}

// Only the first trees are waited for.
static tune_status tend_trees(Learner *learner) {
    if (learner->history.count + learner->borrowed.count < LEAST_EXAMPLES ||
        learner->reports < learner->due_at)
        return TUNE_OK;
    if (learner->growing.trees)
        TRY(harvest(learner));
    plant(learner);
    return learner->forest.trees ? TUNE_OK : harvest(learner);
}

// The fastest make up half, and the others are spread evenly over the rest.
static const Observation *process_point(const History *history, int index) {
    int half = PROCESS_POINTS / 2;
    if (history->count > PROCESS_POINTS && index > half)
        index = half + (index - half) * (history->count - half) / half;
    return history->items[index];
}

static void fit_process(Learner *learner) {
    Arena *arena = learner->fit_arena;
    arena_reset(arena);
    int known = (int)min_i64(learner->history.count, PROCESS_POINTS);
    int count = known + learner->pending_count;
    const Point **points = ARENA_ARRAY(arena, const Point *, count);
    double *values = ARENA_ARRAY(arena, double, known);
    for (int i = 0; i < known; i++) {
        const Observation *observation = process_point(&learner->history, i);
        points[i] = &observation->point;
        values[i] = surprise_of(&learner->scale, observation);
    }
    for (int i = known; i < count; i++)
        points[i] = &learner->pending[i - known].point;
    Evidence evidence = {points_for_process(arena, &learner->questions, points, count),
                         .values = values, .known = known};
    evidence.relevance = points_relevance(arena, &learner->questions, &evidence.points);
    int steps = learner->fits == 0 ? FIRST_FITTING_STEPS
                                   : known < PROCESS_POINTS || learner->fits % FITS_PER_STEP == 0;
    learner->fits++;
    process_fit(&learner->process, arena, &evidence, steps);
}

tune_status learner_update(Learner *learner) {
    learner->scale = history_scale(&learner->history);
    TRY(tend_trees(learner));
    fit_process(learner);
    return TUNE_OK;
}

static tune_status consult_trees(Forecast *const *forecasts, int count, Arena *scratch,
                                 const Learner *learner) {
    const Point **points = ARENA_ARRAY(scratch, const Point *, count);
    int stale = 0;
    for (int i = 0; i < count; i++)
        if (forecasts[i]->forest != learner->forests)
            points[stale++] = &forecasts[i]->point;
    if (stale == 0)
        return TUNE_OK;
    Matrix inputs = points_for_trees(scratch, &learner->forest.questions, points, stale);
    float *corrections = ARENA_ARRAY(scratch, float, stale);
    TRY(trees_predict(corrections, learner->forest.trees, &inputs));
    for (int i = 0; i < count; i++)
        if (forecasts[i]->forest != learner->forests) {
            forecasts[i]->correction = *corrections++;
            forecasts[i]->forest = learner->forests;
        }
    return TUNE_OK;
}

static double expected_gain(double lead, double deviation) {
    static const double SQRT_2 = 1.4142135623730951, SQRT_2_PI = 2.5066282746310002;
    double z = lead / deviation;
    return lead * erfc(-z / SQRT_2) / 2 + deviation * exp(-z * z / 2) / SQRT_2_PI;
}

static double trees_share(const Learner *learner) {
    double lead =
        learner->borrowed.count ? BORROWED_LEAD / (BORROWED_LEAD + (double)learner->reports) : 0;
    return learner->forests ? fmax(TREES_SHARE, lead) : 0;
}

tune_status learner_forecast(Forecast *const *forecasts, int count, Arena *scratch,
                             const Learner *learner) {
    TRY(consult_trees(forecasts, count, scratch, learner));
    const Point **points = ARENA_ARRAY(scratch, const Point *, count);
    for (int i = 0; i < count; i++)
        points[i] = &forecasts[i]->point;
    Matrix inputs = points_for_process(scratch, &learner->questions, points, count);
    Belief *beliefs = ARENA_ARRAY(scratch, Belief, count);
    process_predict(beliefs, scratch, &learner->process, &inputs);
    double share = trees_share(learner);
    for (int i = 0; i < count; i++) {
        double merit = scale_promise(&learner->scale, points[i]->estimate) +
                       share * forecasts[i]->correction + (1 - share) * beliefs[i].mean;
        forecasts[i]->gain = expected_gain(merit - 1, beliefs[i].deviation);
    }
    return TUNE_OK;
}
