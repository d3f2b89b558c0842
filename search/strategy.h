// Strategies decide which candidate to try next. They know a space only by the questions that it
// asks a sampler, and a candidate only by its answers and its cost.
#ifndef TUNE_SEARCH_STRATEGY_H
#define TUNE_SEARCH_STRATEGY_H

#include "base/error.h"
#include "search/sampler.h"

/// Either function returns TUNE_ERR_REJECTED for answers that lead to no candidate. Any other
/// failure is passed on to the strategy's caller.
typedef struct {
    /// Asks the questions. Answers that make the same candidate give the same `*identity`, a hash.
    tune_status (*draw)(void *context, Sampler *sampler, uint64_t *identity);
    /// The dearer half, for the latest draw if it was new: what it is expected to cost, above 0.
    tune_status (*estimate)(void *context, double *estimate);
    void *context;
} Space;

typedef struct {
    Answers answers;
    uint64_t identity;
    double estimate;
} Candidate;

typedef struct Strategy Strategy;

typedef struct {
    const char *name; // "evolutionary", which NULL means too, or "random".
    uint64_t seed;
    int64_t trials; // About how many candidates will be asked for.
    /// Proposals that the evolution estimates for each one that it hands out; 0 is taken as 1.
    int screened;
} StrategyOptions;

tune_status strategy_check_name(const char *name);
tune_status strategy_new(Strategy **out, const Space *space, const StrategyOptions *options);
/// Accepts NULL.
void strategy_free(Strategy *strategy);

/// A candidate that was not handed out or excluded before.
/// Several may be out at once. TUNE_ERR_NOT_FOUND when there is none, or none that can be found.
tune_status strategy_next(Candidate *out, Arena *arena, Strategy *strategy);
/// What a candidate cost: above 0, and INFINITY if it failed.
void strategy_report(Strategy *strategy, const Candidate *candidate, double cost);
/// Keeps a candidate that was chosen elsewhere from being handed out. False if it was known.
bool strategy_exclude(Strategy *strategy, uint64_t identity);
/// False for the random strategy.
bool strategy_is_guided(const Strategy *strategy);
/// Whether estimates play a part in what is handed out.
bool strategy_uses_model(const Strategy *strategy);
/// Whether every way through the space's questions has been taken.
bool strategy_saw_everything(const Strategy *strategy);

#endif
