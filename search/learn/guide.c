#include "search/learn/guide.h"

#include "search/learn/learner.h"

#include <stdlib.h>

enum {
    OPENING_TRIALS = 5,
    OPENING_RIVALS = 16,
    // A turn recruits a batch of each origin. They shrink as the search goes on: a long search has
    // more trials to spare, and pays for a turn more often.
    LARGEST_BATCH = 12,
    TRIALS_OF_LARGEST_BATCH = 80,
    FILLING_TURNS = 2,
    BARREN_TRIALS = 16,
    REFINING_ROUNDS = 2,
    REFINED = 12, // The head of the shortlist.
    KEPT = 96,    // From one turn to the next.
    SHORTLIST = KEPT + (3 + REFINING_ROUNDS) * LARGEST_BATCH,
    ATTEMPTS_PER_RECRUIT = 3,
    STUDIED = 96, // Of each related problem's measurements.
};
static const double BOLDNESS = 0.3;

typedef struct {
    Arena *arena; // Holds the answers.
    Candidate candidate;
    Forecast forecast;
    double appeal;
} Prospect;

struct Guide {
    Arena *arena, *scratch;
    Explorer *explorer;
    Population *population;
    Learner learner;
    History related; // Of the problem that is to be studied next.
    Answers start;   // What the winner of the nearest problem is in this space, if it is here.
    Prospect *shortlist[SHORTLIST]; // The most promising first; past `count`, room or NULL.
    int count;
    int64_t turns;
};

tune_status guide_new(Guide **out, Explorer *explorer, Population *population) {
    *out = NULL;
    TRY(trees_find(&(const char *){NULL}));
    Arena *arena = arena_new();
    *out = ARENA_NEW(arena, Guide, .arena = arena, .scratch = arena_new(), .explorer = explorer,
                     .population = population, .related = history_new(arena, STUDIED, 0));
    learner_open(&(*out)->learner, explorer->space.feature_count, rng_next(&explorer->rng));
    return TUNE_OK;
}

void guide_free(Guide *guide) {
    if (!guide)
        return;
    for (int i = 0; i < SHORTLIST && guide->shortlist[i]; i++)
        arena_free(guide->shortlist[i]->arena);
    learner_close(&guide->learner);
    arena_free(guide->scratch);
    arena_free(guide->arena);
}

// For the space's latest estimate.
static Point describe(Guide *guide, const Space *space, const Candidate *candidate) {
    Point point = point_of(&guide->learner.questions, candidate);
    if (space->feature_count)
        space->describe(space->context, point.features);
    return point;
}

static tune_status describe_again(Observation *observation, Guide *guide, const Space *space) {
    arena_reset(guide->scratch);
    Candidate candidate = {
        point_answers(guide->scratch, &guide->learner.questions, &observation->point),
        observation->identity};
    TRY(candidate_redraw(&candidate, guide->scratch, space));
    TRY(space->estimate(space->context, &candidate.estimate));
    observation->point = describe(guide, space, &candidate);
    observation->described = true;
    return TUNE_OK;
}

// Only what the history has kept is lowered again, so a search resumes in bounded time.
static tune_status describe_history(History *history, Guide *guide, const Space *space) {
    for (int i = history->count - 1; i >= 0; i--) {
        Observation *observation = history->items[i];
        tune_status status =
            observation->described ? TUNE_OK : describe_again(observation, guide, space);
        if (status == TUNE_ERR_REJECTED)
            history_remove(history, i);
        else
            TRY(status);
    }
    return TUNE_OK;
}

void guide_report(Guide *guide, const Candidate *candidate, double cost) {
    learner_report(&guide->learner, candidate, cost);
}

void guide_report_related(Guide *guide, const Candidate *candidate, double cost) {
    history_add(&guide->related, &(Observation){point_of(&guide->learner.questions, candidate),
                                                candidate->identity, cost});
}

static tune_status find_start(Guide *guide, const Point *winner) {
    const Space *space = &guide->explorer->space;
    Answers given = point_answers(guide->arena, &guide->learner.questions, winner);
    Sampler *sampler = sampler_given(guide->arena, given.items, given.count, 0);
    Candidate start;
    TRY(space->draw(space->context, sampler, &start.identity));
    TRY(space->estimate(space->context, &start.estimate));
    guide->start = start.answers = *sampler_answers(sampler);
    guide->learner.favourite = describe(guide, space, &start);
    return TUNE_OK;
}

tune_status guide_study(Guide *guide, const Space *related) {
    History *history = &guide->related;
    TRY(describe_history(history, guide, related));
    learner_borrow(&guide->learner, history);
    tune_status status = TUNE_OK;
    if (guide->start.count == 0 && history->count > 0)
        status = find_start(guide, &history->items[0]->point);
    history->count = 0;
    return status == TUNE_ERR_REJECTED ? TUNE_OK : status;
}

static bool is_listed(const Guide *guide, uint64_t identity) {
    for (int i = 0; i < guide->count; i++)
        if (guide->shortlist[i]->candidate.identity == identity)
            return true;
    return false;
}

static void enlist(Guide *guide, const Candidate *candidate) {
    Prospect **room = &guide->shortlist[guide->count++];
    if (!*room)
        *room = ARENA_NEW(guide->arena, Prospect, .arena = arena_new());
    Prospect *prospect = *room;
    arena_reset(prospect->arena);
    prospect->candidate = *candidate;
    prospect->candidate.answers = answers_copy(prospect->arena, &candidate->answers);
    prospect->forecast = (Forecast){describe(guide, &guide->explorer->space, candidate)};
}

static void delist(Guide *guide, int index) {
    Prospect *room = guide->shortlist[index];
    guide->count--;
    for (int i = index; i < guide->count; i++)
        guide->shortlist[i] = guide->shortlist[i + 1];
    guide->shortlist[guide->count] = room;
}

typedef enum {
    STRANGERS,
    NEIGHBOURS,  // Of the fastest candidate.
    OFFSPRING,   // Of the population.
    REFINEMENTS, // Neighbours of the most promising on the list.
} Origin;

// NULL for a stranger.
static const Answers *conceive(Answers *genes, Guide *guide, Origin origin) {
    Arena *arena = guide->explorer->scratch;
    Rng *rng = &guide->explorer->rng;
    const Individual *leader = guide->population->leader;
    if (origin == REFINEMENTS && guide->count) {
        int64_t rank = rng_below(rng, 1 + rng_below(rng, min_i64(guide->count, REFINED)));
        *genes = answers_mutant(arena, &guide->shortlist[rank]->candidate.answers, rng, BOLDNESS);
    } else if (origin == NEIGHBOURS && (leader || guide->start.count)) {
        *genes = answers_mutant(arena, leader ? &leader->candidate.answers : &guide->start, rng,
                                BOLDNESS);
    } else if (origin == OFFSPRING && leader) {
        *genes =
            population_breed(&(const Individual *){NULL}, arena, guide->population, rng, BOLDNESS);
    } else {
        return NULL;
    }
    return genes;
}

// Estimates no more than `wanted` candidates, since that is what takes the time.
static tune_status recruit(Guide *guide, Origin origin, int wanted) {
    Explorer *explorer = guide->explorer;
    int attempts = wanted * ATTEMPTS_PER_RECRUIT;
    for (; attempts > 0 && wanted > 0 && !explorer->coverage.complete; attempts--) {
        arena_reset(explorer->scratch);
        Candidate candidate;
        tune_status status =
            explorer_draw(&candidate, explorer, conceive(&(Answers){0}, guide, origin));
        if (status == TUNE_OK && is_listed(guide, candidate.identity))
            continue;
        if (status == TUNE_OK) {
            wanted--;
            status = explorer_estimate(&candidate, explorer);
        }
        if (status == TUNE_OK)
            enlist(guide, &candidate);
        else if (status != TUNE_ERR_REJECTED)
            return status;
    }
    return TUNE_OK;
}

static int by_appeal(const void *first, const void *second) {
    const Prospect *a = *(Prospect *const *)first, *b = *(Prospect *const *)second;
    if (a->appeal != b->appeal)
        return a->appeal > b->appeal ? -1 : 1;
    return a->candidate.identity < b->candidate.identity ? -1 : 1;
}

// Once a search stalls, the expected gain is greatest wherever the model knows least, and the
// fast region is left before it has been gone through. So every other turn then goes by merit.
static double appeal_of(const Guide *guide, const Forecast *forecast) {
    bool stalled = guide->learner.barren_reports >= BARREN_TRIALS;
    return stalled && guide->turns % 2 == 1 ? forecast->merit : forecast->gain;
}

// Those before `first` have their forecast.
static tune_status rank(Guide *guide, int first) {
    arena_reset(guide->scratch);
    Forecast **forecasts = ARENA_ARRAY(guide->scratch, Forecast *, guide->count - first);
    for (int i = first; i < guide->count; i++)
        forecasts[i - first] = &guide->shortlist[i]->forecast;
    TRY(learner_forecast(forecasts, guide->count - first, guide->scratch, &guide->learner));
    for (int i = first; i < guide->count; i++)
        guide->shortlist[i]->appeal = appeal_of(guide, &guide->shortlist[i]->forecast);
    qsort((void *)guide->shortlist, (size_t)guide->count, sizeof *guide->shortlist, by_appeal);
    return TUNE_OK;
}

// The list is never left empty, unless the space is spent.
static tune_status recruit_any(Guide *guide) {
    if (guide->count > 0)
        return TUNE_OK;
    Candidate candidate;
    TRY(explorer_find(&candidate, guide->explorer));
    enlist(guide, &candidate);
    return TUNE_OK;
}

// With nothing to learn from, a turn takes the best estimate among a few strangers.
static tune_status recruit_strangers(Guide *guide) {
    guide->count = 0;
    TRY(recruit(guide, STRANGERS, OPENING_RIVALS));
    return recruit_any(guide);
}

static int best_estimate(const Guide *guide) {
    int best = 0;
    for (int i = 1; i < guide->count; i++)
        if (guide->shortlist[i]->candidate.estimate < guide->shortlist[best]->candidate.estimate)
            best = i;
    return best;
}

// A search that was resumed has a list to fill, however far it has come.
static int batch_size(const Guide *guide) {
    int64_t reports = guide->learner.reports;
    if (reports <= TRIALS_OF_LARGEST_BATCH || guide->turns < FILLING_TURNS)
        return LARGEST_BATCH;
    return (int)ceil_div((int64_t)LARGEST_BATCH * TRIALS_OF_LARGEST_BATCH, reports);
}

// Leaves the most promising candidate at the head of the list.
static tune_status renew_shortlist(Guide *guide) {
    guide->count = (int)min_i64(guide->count, KEPT);
    for (int i = guide->count - 1; i >= 0; i--)
        if (tally_count(&guide->explorer->known, guide->shortlist[i]->candidate.identity))
            delist(guide, i);
    int batch = batch_size(guide);
    for (Origin origin = STRANGERS; origin < REFINEMENTS; origin++)
        TRY(recruit(guide, origin, batch));
    TRY(recruit_any(guide));
    TRY(learner_update(&guide->learner));
    TRY(rank(guide, 0));
    for (int round = 0; round < REFINING_ROUNDS; round++) {
        int ranked = guide->count;
        TRY(recruit(guide, REFINEMENTS, batch));
        TRY(rank(guide, ranked));
    }
    return TUNE_OK;
}

// A problem's best often lies one answer away from that of a related one, and just there the
// borrowed examples say that nothing is to be gained. So every other turn must look there.
static int choose_from_shortlist(const Guide *guide) {
    const Learner *learner = &guide->learner;
    bool looks_nearby = guide->start.count > 0 && guide->turns % 2 == 0;
    for (int i = 0; looks_nearby && i < guide->count; i++)
        if (points_adjoin(&learner->questions, &guide->shortlist[i]->forecast.point,
                          &learner->favourite))
            return i;
    return 0;
}

tune_status guide_next(Candidate *out, Arena *arena, Guide *guide) {
    Learner *learner = &guide->learner;
    TRY(describe_history(&learner->history, guide, &guide->explorer->space));
    bool opening = learner->history.count < OPENING_TRIALS && guide->start.count == 0;
    TRY(opening ? recruit_strangers(guide) : renew_shortlist(guide));
    int chosen = opening ? best_estimate(guide) : choose_from_shortlist(guide);
    const Prospect *prospect = guide->shortlist[chosen];
    *out = prospect->candidate;
    out->answers = answers_copy(arena, &out->answers);
    learner_expect(learner, out->identity, &prospect->forecast.point);
    delist(guide, chosen);
    guide->turns++;
    return TUNE_OK;
}
