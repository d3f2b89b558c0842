#include "search/learn/learner.h"

#include <math.h>
#include <string.h>

enum {
    HISTORY = 384,
    PROCESS_POINTS = 96, // Its cost grows with the cube of this.
    FIRST_FITTING_STEPS = 8,
    FITS_PER_STEP = 4, // Once there have been as many reports as it has points.
    LEAST_EXAMPLES = 8,
    // Trees grow for so many reports, and for one more with each EXAMPLES_PER_REPORT.
    LEAST_GROWTH = 2,
    EXAMPLES_PER_REPORT = 24,
};
static const float BORROWED_WEIGHT = 0.3F;
static const double TREES_SHARE = 0.4; // Of the vote.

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
    bool leads = learner->history.count == 0 || cost < learner->history.items[0]->cost;
    learner->barren_reports = leads ? 0 : learner->barren_reports + 1;
    history_add(&learner->history, &observation);
    learner->reports++;
}

void learner_borrow(Learner *learner, const History *history) {
    for (int i = 0; i < history->count; i++) {
        Example example = example_of(history, i);
        Point *point = arena_copy(learner->arena, example.point, sizeof *point);
        point->borrowed = true;
        example.point = point;
        VEC_PUSH(learner->arena, &learner->borrowed, example);
    }
    if (learner->nearest_count == 0)
        learner->nearest_count = history->count;
}

static void plant(Learner *learner, const Example *examples, int count) {
    Arena *arena = learner->lesson_arena;
    arena_reset(arena);
    const Point **points = ARENA_ARRAY(arena, const Point *, count);
    float *labels = ARENA_ARRAY(arena, float, count), *weights = ARENA_ARRAY(arena, float, count);
    for (int i = 0; i < count; i++) {
        points[i] = examples[i].point;
        labels[i] = (float)scale_surprise(&learner->scale, &examples[i]);
        weights[i] = points[i]->borrowed ? BORROWED_WEIGHT : 1;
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
static tune_status tend_trees(Learner *learner, const Example *examples, int count) {
    if (count < LEAST_EXAMPLES || learner->reports < learner->due_at)
        return TUNE_OK;
    if (learner->growing.trees)
        TRY(harvest(learner));
    plant(learner, examples, count);
    return learner->forest.trees ? TUNE_OK : harvest(learner);
}

// Where the room is short, the fastest take half of it, and the others are spread over the rest.
static int select_examples(Example *out, int room, const Example *examples, int count) {
    int taken = (int)min_i64(room, count), half = taken / 2;
    for (int i = 0; i < taken; i++)
        out[i] = examples[i < half ? i : half + (i - half) * (count - half) / (taken - half)];
    return taken;
}

// The nearest problem's examples fill the room that the search's own leave.
static void fit_process(Learner *learner, Arena *arena, const Example *own) {
    Example examples[PROCESS_POINTS] = {0};
    int known = select_examples(examples, PROCESS_POINTS, own, learner->history.count);
    known += select_examples(examples + known, PROCESS_POINTS - known, learner->borrowed.items,
                             learner->nearest_count);
    int count = known + learner->pending_count;
    const Point **points = ARENA_ARRAY(arena, const Point *, count);
    double *values = ARENA_ARRAY(arena, double, known);
    for (int i = 0; i < known; i++) {
        points[i] = examples[i].point;
        values[i] = scale_surprise(&learner->scale, &examples[i]);
    }
    for (int i = known; i < count; i++)
        points[i] = &learner->pending[i - known].point;
    Evidence evidence = {points_for_process(arena, &learner->questions, points, count),
                         .values = values, .known = known};
    evidence.relevance = points_relevance(arena, &learner->questions, &evidence.points);
    int steps = learner->fits == 0
                    ? FIRST_FITTING_STEPS
                    : learner->reports < PROCESS_POINTS || learner->fits % FITS_PER_STEP == 0;
    learner->fits++;
    process_fit(&learner->process, arena, &evidence, steps);
}

tune_status learner_update(Learner *learner) {
    Arena *arena = learner->fit_arena;
    arena_reset(arena);
    int own = learner->history.count, count = own + learner->borrowed.count;
    Example *examples = ARENA_ARRAY(arena, Example, count);
    for (int i = 0; i < count; i++)
        examples[i] = i < own ? example_of(&learner->history, i) : learner->borrowed.items[i - own];
    if (own > 0)
        learner->favourite = *examples[0].point;
    learner->scale = scale_fit(arena, examples, count);
    TRY(tend_trees(learner, examples, count));
    fit_process(learner, arena, examples);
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

tune_status learner_forecast(Forecast *const *forecasts, int count, Arena *scratch,
                             const Learner *learner) {
    TRY(consult_trees(forecasts, count, scratch, learner));
    const Point **points = ARENA_ARRAY(scratch, const Point *, count);
    for (int i = 0; i < count; i++)
        points[i] = &forecasts[i]->point;
    Matrix inputs = points_for_process(scratch, &learner->questions, points, count);
    Belief *beliefs = ARENA_ARRAY(scratch, Belief, count);
    process_predict(beliefs, scratch, &learner->process, &inputs);
    double share = learner->forests ? TREES_SHARE : 0;
    for (int i = 0; i < count; i++) {
        double merit = scale_promise(&learner->scale,
                                     log(points[i]->estimate) - log(learner->favourite.estimate)) +
                       share * forecasts[i]->correction + (1 - share) * beliefs[i].mean;
        forecasts[i]->merit = merit;
        forecasts[i]->gain = expected_gain(merit - 1, beliefs[i].deviation);
    }
    return TUNE_OK;
}
