// The learned cost model. It predicts a candidate's merit as what its estimate promises, plus a
// correction on which two models vote. Boosted trees know the whole history and that of related
// problems. A Gaussian process knows only a hundred trials, but also how little it knows.
#ifndef TUNE_SEARCH_LEARN_LEARNER_H
#define TUNE_SEARCH_LEARN_LEARNER_H

#include "search/learn/merit.h"
#include "search/learn/process.h"

enum { MOST_PENDING = 32 };

typedef struct {
    Trees *trees;
    Questions questions; // As they were when it was trained.
} Forest;

typedef struct {
    Arena *arena, *fit_arena, *lesson_arena;
    Rng rng;
    Questions questions;
    History history;
    Observation pending[MOST_PENDING]; // Handed out and not reported, the oldest first.
    int pending_count;
    VEC(Example) borrowed; // From related problems, the nearest first.
    int nearest_count;
    Point favourite; // The fastest candidate, or what is expected to be until there is one.
    int64_t reports, fits;
    int64_t barren_reports; // In a row, that were not the fastest so far.
    Scale scale;
    Process process;
    Forest forest, growing;
    int64_t forests; // How many were finished.
    int64_t due_at;  // The `reports` at which the next is taken over.
} Learner;

void learner_open(Learner *learner, int feature_count, uint64_t seed);
void learner_close(Learner *learner);

/// Notes a candidate whose cost will be reported later.
void learner_expect(Learner *learner, uint64_t identity, const Point *point);
/// One that was not expected enters the history without its features.
void learner_report(Learner *learner, const Candidate *candidate, double cost);
/// Takes a related problem's history as examples. The nearest problem goes first.
void learner_borrow(Learner *learner, const History *history);

/// Brings the models up to date with the history, which must be described. While it is empty, they
/// need borrowed examples and a favourite. Trees grow in the background, and are taken over after a
/// fixed number of reports, however long they needed.
tune_status learner_update(Learner *learner);

/// Start one with only its point.
typedef struct {
    Point point;
    double merit;
    double gain; // By how much it is expected to beat the best merit, counting a loss as 0.
    // What the trees said, and which they were:
    float correction;
    int64_t forest;
} Forecast;

tune_status learner_forecast(Forecast *const *forecasts, int count, Arena *scratch,
                             const Learner *learner);

#endif
