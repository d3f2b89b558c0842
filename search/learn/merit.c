#include "search/learn/merit.h"

#include <math.h>
#include <stdlib.h>

static const double TRUST = 0.5; // In the estimates, as a sum of squared logs.
static const double SPREAD_PER_MEDIAN = 2, LEAST_SPREAD = 0.2;

Example example_of(const History *history, int index) {
    const Observation *own = history->items[index], *best = history->items[0];
    return (Example){&own->point, isinf(own->cost) ? INFINITY : log(own->cost) - log(best->cost),
                     log(own->point.estimate) - log(best->point.estimate)};
}

static int by_excess(const void *first, const void *second) {
    const Example *a = first, *b = second;
    return (a->excess > b->excess) - (a->excess < b->excess);
}

// Least squares, drawn toward a slope of 1: the estimates are trusted until they prove useless.
static void fit_line(Scale *scale, const Example *examples, int count) {
    double x = 0, y = 0, xx = 0, xy = 0;
    for (const Example *example = examples; example < examples + count; example++) {
        x += example->estimated_excess;
        y += example->excess;
        xx += example->estimated_excess * example->estimated_excess;
        xy += example->estimated_excess * example->excess;
    }
    scale->slope = fmax(0, (xy - x * y / count + TRUST) / (xx - x * x / count + TRUST));
    scale->offset = (y - scale->slope * x) / count;
}

Scale scale_fit(Arena *scratch, const Example *examples, int count) {
    Example *worked = ARENA_ARRAY(scratch, Example, count);
    int worked_count = 0;
    for (int i = 0; i < count; i++)
        if (isfinite(examples[i].excess))
            worked[worked_count++] = examples[i];
    Scale scale = {LEAST_SPREAD};
    if (worked_count == 0)
        return scale;
    fit_line(&scale, worked, worked_count);
    qsort(worked, (size_t)worked_count, sizeof *worked, by_excess);
    scale.spread = fmax(LEAST_SPREAD, SPREAD_PER_MEDIAN * worked[worked_count / 2].excess);
    return scale;
}

// No estimate, however small, promises more than 2.
static double merit_of(const Scale *scale, double excess) {
    return excess > 0 ? exp(-excess / scale->spread) : 2 - exp(excess / scale->spread);
}

double scale_promise(const Scale *scale, double estimated_excess) {
    return merit_of(scale, scale->offset + scale->slope * estimated_excess);
}

double scale_surprise(const Scale *scale, const Example *example) {
    return merit_of(scale, example->excess) - scale_promise(scale, example->estimated_excess);
}
