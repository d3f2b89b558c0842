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

#endif
