// Random search draws without replacement. The evolution starts the same way, then breeds from its
// population, and goes back to random draws whenever that yields nothing new.
#include "search/strategy.h"

#include "base/suggest.h"
#include "search/population.h"

#include <math.h>
#include <string.h>

enum {
    BREEDING_ATTEMPTS = 24,
    RANDOM_ATTEMPTS = 10000, // In a row without a new candidate, before the space counts as spent.
    MOST_FOUNDERS = 200,
};
static const double FOUNDERS_SHARE = 0.1; // Of the trials.
static const double IMMIGRANT_CHANCE = 0.05;
static const double UNSCREENED_CHANCE = 0.25; // So that the model's blind spots get tried too.
static const double LEAST_BOLDNESS = 0.25, MOST_BOLDNESS = 0.75;

struct Strategy {
    Arena *arena, *scratch;
    Space space;
    bool evolves;
    int screened;
    int64_t founders_left;
    Rng rng;
    Coverage coverage;
    Tally known; // Identities that were handed out, excluded or rejected.
    Population population;
    double log_bias_sum; // Of cost over estimate, for the candidates that worked.
    int64_t bias_count;
};

// A candidate that may be handed out, in the scratch arena.
typedef struct {
    Candidate candidate;
    double predicted_cost;
} Proposal;

tune_status strategy_check_name(const char *name) {
    static const char *const names[] = {"evolutionary", "random"};
    Suggestion nearest = {.typed = name};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!name || strcmp(name, names[i]) == 0)
            return TUNE_OK;
        suggest_consider(&nearest, names[i]);
    }
    return error_set(TUNE_ERR_ARGUMENT,
                     "unknown strategy '%s' (there are evolutionary and random)%s", name,
                     suggest_hint(&nearest));
}

tune_status strategy_new(Strategy **out, const Space *space, const StrategyOptions *options) {
    *out = NULL;
    TRY(strategy_check_name(options->name));
    bool evolves = !options->name || strcmp(options->name, "random") != 0;
    Arena *arena = arena_new();
    double founders = fmin(FOUNDERS_SHARE * (double)options->trials, MOST_FOUNDERS);
    *out = ARENA_NEW(arena, Strategy, .arena = arena, .scratch = arena_new(), .space = *space,
                     .evolves = evolves, .screened = evolves ? options->screened : 1,
                     .founders_left = (int64_t)founders, .rng = {options->seed},
                     .coverage = {{.arena = arena}}, .known = {.arena = arena},
                     .population = {.arena = arena});
    return TUNE_OK;
}

void strategy_free(Strategy *strategy) {
    if (!strategy)
        return;
    arena_free(strategy->scratch);
    arena_free(strategy->arena);
}

// Follows the sampler through the space. TUNE_ERR_REJECTED if that leads to nothing new.
static tune_status explore(Candidate *out, Strategy *strategy, Sampler *sampler) {
    const Space *space = &strategy->space;
    sampler_avoid(sampler, &strategy->coverage);
    tune_status status = space->draw(space->context, sampler, &out->identity);
    out->answers = *sampler_answers(sampler);
    if (status == TUNE_OK && tally_count(&strategy->known, out->identity)) {
        status = TUNE_ERR_REJECTED;
    } else if (status == TUNE_OK) {
        status = space->estimate(space->context, &out->estimate);
        if (status == TUNE_ERR_REJECTED)
            tally_add(&strategy->known, out->identity);
    }
    if (status == TUNE_ERR_REJECTED)
        coverage_visit(&strategy->coverage, &out->answers);
    return status;
}

// The model is likely to be as wrong about a child as it was about its parent.
static tune_status propose_child(Proposal *out, Strategy *strategy, double boldness) {
    const Member *parent;
    Answers genes = population_breed(&parent, strategy->scratch, &strategy->population,
                                     &strategy->rng, boldness);
    if (coverage_includes(&strategy->coverage, &genes))
        return TUNE_ERR_REJECTED; // Most children of a mature population, and cheap to tell.
    TRY(explore(
        &out->candidate, strategy,
        sampler_given(strategy->scratch, genes.items, genes.count, rng_next(&strategy->rng))));
    out->predicted_cost = out->candidate.estimate * parent->cost / parent->candidate.estimate;
    return TUNE_OK;
}

static tune_status propose_stranger(Proposal *out, Strategy *strategy) {
    TRY(explore(&out->candidate, strategy,
                sampler_random(strategy->scratch, rng_next(&strategy->rng))));
    double log_bias = strategy->log_bias_sum / (double)max_i64(strategy->bias_count, 1);
    out->predicted_cost = out->candidate.estimate * exp(log_bias);
    return TUNE_OK;
}

// The answers that it returns last until the next call.
static tune_status propose(Proposal *out, Strategy *strategy) {
    bool breeds = strategy->evolves && strategy->founders_left <= 0 &&
                  strategy->population.niches.count > 0 &&
                  rng_uniform(&strategy->rng) >= IMMIGRANT_CHANCE;
    int children = breeds ? BREEDING_ATTEMPTS : 0;
    for (int i = 0; i < children + RANDOM_ATTEMPTS && !strategy->coverage.complete; i++) {
        arena_reset(strategy->scratch);
        double boldness = LEAST_BOLDNESS + (MOST_BOLDNESS - LEAST_BOLDNESS) * i / BREEDING_ATTEMPTS;
        tune_status status =
            i < children ? propose_child(out, strategy, boldness) : propose_stranger(out, strategy);
        if (status != TUNE_ERR_REJECTED)
            return status;
    }
    return error_set(TUNE_ERR_NOT_FOUND, "the space has no more candidates");
}

// Those that lose are forgotten, so they can be proposed again.
static tune_status propose_best_of(Candidate *out, Arena *arena, Strategy *strategy, int count) {
    double least = INFINITY;
    for (int i = 0; i < count; i++) {
        Proposal proposal;
        tune_status status = propose(&proposal, strategy);
        if (status == TUNE_ERR_NOT_FOUND && i > 0)
            break;
        TRY(status);
        if (i > 0 && proposal.predicted_cost >= least)
            continue;
        least = proposal.predicted_cost;
        *out = proposal.candidate;
        out->answers = answers_copy(arena, &out->answers);
    }
    return TUNE_OK;
}

tune_status strategy_next(Candidate *out, Arena *arena, Strategy *strategy) {
    bool screens = strategy->screened > 1 && rng_uniform(&strategy->rng) >= UNSCREENED_CHANCE;
    TRY(propose_best_of(out, arena, strategy, screens ? strategy->screened : 1));
    tally_add(&strategy->known, out->identity);
    coverage_visit(&strategy->coverage, &out->answers);
    return TUNE_OK;
}

void strategy_report(Strategy *strategy, const Candidate *candidate, double cost) {
    strategy->founders_left--;
    if (!isfinite(cost))
        return;
    strategy->log_bias_sum += log(cost / candidate->estimate);
    strategy->bias_count++;
    population_offer(&strategy->population, candidate, cost);
}

bool strategy_exclude(Strategy *strategy, uint64_t identity) {
    return tally_add(&strategy->known, identity) == 1;
}

bool strategy_is_guided(const Strategy *strategy) {
    return strategy->evolves;
}

bool strategy_uses_model(const Strategy *strategy) {
    return strategy->screened > 1;
}

bool strategy_saw_everything(const Strategy *strategy) {
    return strategy->coverage.complete;
}
