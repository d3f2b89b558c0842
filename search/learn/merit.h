// What the models predict. Merit is 1 for a problem's fastest candidate, and falls to 0 for
// failures and for costs far above the usual. So the models spend their precision on the fast
// candidates, and problems of any size can teach one model.
#ifndef TUNE_SEARCH_LEARN_MERIT_H
#define TUNE_SEARCH_LEARN_MERIT_H

#include "search/learn/history.h"

typedef struct {
    const Point *point;
    /// The logs of its cost and of its estimate, over those of its problem's fastest candidate.
    double excess, estimated_excess;
} Example;

/// It borrows the point.
Example example_of(const History *history, int index);

typedef struct {
    double spread;        // The excess over which merit falls by a factor of e.
    double offset, slope; // The line that gives the excess from the estimated one.
} Scale;

Scale scale_fit(Arena *scratch, const Example *examples, int count);
/// The merit that an estimate promises.
double scale_promise(const Scale *scale, double estimated_excess);
/// By how much its merit exceeds that promise.
double scale_surprise(const Scale *scale, const Example *example);

#endif
