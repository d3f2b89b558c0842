#include "search/learn/history.h"

#include <math.h>

enum { PROTECTED_DIVISOR = 4 };
static const double TRUST = 0.5; // In the estimates, as a sum of squared logs.
// Merit falls by e over this many times the way from the best to the median, in logs.
static const double SPREAD = 2, LEAST_SPREAD = 0.2;

History history_new(Arena *arena, int capacity, uint64_t seed) {
    History history = {ARENA_ARRAY(arena, Observation *, capacity), 0, capacity, {seed}};
    Observation *room = ARENA_ARRAY(arena, Observation, capacity);
    for (int i = 0; i < capacity; i++)
        history.items[i] = &room[i];
    return history;
}

void history_remove(History *history, int index) {
    Observation *room = history->items[index];
    history->count--;
    for (int i = index; i < history->count; i++)
        history->items[i] = history->items[i + 1];
    history->items[history->count] = room;
}

void history_add(History *history, const Observation *observation) {
    int protected = history->capacity / PROTECTED_DIVISOR;
    if (history->count == history->capacity)
        history_remove(history,
                       protected + (int)rng_below(&history->rng, history->count - protected));
    int place = history->count++;
    Observation *room = history->items[place];
    *room = *observation;
    for (; place > 0 && history->items[place - 1]->cost > room->cost; place--)
        history->items[place] = history->items[place - 1];
    history->items[place] = room;
}

// Least squares, drawn toward a slope of 1: the estimates are trusted until they prove useless.
static void fit_line(Scale *scale, const History *history, int count) {
    double x = 0, y = 0, xx = 0, xy = 0;
    for (int i = 0; i < count; i++) {
        double estimate = log(history->items[i]->point.estimate),
               cost = log(history->items[i]->cost);
        x += estimate;
        y += cost;
        xx += estimate * estimate;
        xy += estimate * cost;
    }
    scale->slope = fmax(0, (xy - x * y / count + TRUST) / (xx - x * x / count + TRUST));
    scale->offset = (y - scale->slope * x) / count;
}

Scale history_scale(const History *history) {
    int worked = 0;
    while (worked < history->count && isfinite(history->items[worked]->cost))
        worked++;
    if (worked == 0)
        return (Scale){.log_spread = 1};
    Scale scale = {log(history->items[0]->cost)};
    double usual = log(history->items[worked / 2]->cost) - scale.log_best;
    scale.log_spread = fmax(LEAST_SPREAD, usual * SPREAD);
    fit_line(&scale, history, worked);
    return scale;
}

static double merit_of_log(const Scale *scale, double log_cost) {
    double excess = (log_cost - scale->log_best) / scale->log_spread;
    return excess > 0 ? exp(-excess) : 2 - exp(excess);
}

double scale_merit(const Scale *scale, double cost) {
    return merit_of_log(scale, log(cost));
}

double scale_promise(const Scale *scale, double estimate) {
    return merit_of_log(scale, scale->offset + scale->slope * log(estimate));
}
