// The measurements of one problem that the models learn from: a bounded number, however long the
// search. They are the fastest, and a sample of the rest that favours the recent ones.
#ifndef TUNE_SEARCH_LEARN_HISTORY_H
#define TUNE_SEARCH_LEARN_HISTORY_H

#include "base/rng.h"
#include "search/learn/point.h"

typedef struct {
    Point point;
    uint64_t identity;
    double cost;    // INFINITY if it failed.
    bool described; // Otherwise the point lacks its features.
} Observation;

typedef struct {
    Observation **items; // The cheapest first.
    int count, capacity;
    Rng rng;
} History;

History history_new(Arena *arena, int capacity, uint64_t seed);
void history_add(History *history, const Observation *observation);
void history_remove(History *history, int index);

/// Turns costs into merit, which is 1 for the best, and falls to 0 for failures and for costs far
/// above the usual. So the models spend their precision on the fast candidates.
typedef struct {
    double log_best, log_spread;
    double offset, slope; // The line that gives the log of a cost from that of its estimate.
} Scale;

Scale history_scale(const History *history);
double scale_merit(const Scale *scale, double cost);
/// The merit that an estimate promises.
double scale_promise(const Scale *scale, double estimate);

#endif
