// The three charts: best time against trials, the roofline, and predicted against measured.
#include "cli/report/cards.h"
#include "cli/report/plot.h"
#include "cli/report/statistics.h"
#include "target/roofline.h"

#include <string.h>

enum { MOST_DOTS = 500, MOST_NEIGHBOURS = 100 };
static const double SHOWN_SHARE = 0.9; // The slowest trials would flatten the rest.
static const double TRIAL_RADIUS = 2, NEIGHBOUR_RADIUS = 3, WINNER_RADIUS = 5;

static int stride_for(int count, int most) {
    return (int)max_i64(1, ceil_div(count, most));
}

static void draw_best_so_far(const Plot *plot, const Study *study) {
    Arena *arena = plot->html->arena;
    VEC(Point) steps = {0};
    Point found = {study->samples.items[0].number, study->samples.items[0].time_us};
    VEC_PUSH(arena, &steps, found);
    for (int i = 1; i < study->samples.count; i++) {
        const Sample *sample = &study->samples.items[i];
        if (sample->time_us >= found.y)
            continue;
        VEC_PUSH(arena, &steps, (Point){sample->number, found.y});
        found = (Point){sample->number, sample->time_us};
        VEC_PUSH(arena, &steps, found);
    }
    VEC_PUSH(arena, &steps, (Point){study->trials, found.y});
    plot_line(plot, steps.items, steps.count, html_class(study->measured));
    plot_dot(
        plot, found, html_class(study->measured), WINNER_RADIUS,
        arena_printf(arena, "trial %.0f: %s", found.x, html_time(arena, found.y, study->measured)));
}

static int first_trial_within(const Samples *samples, double time_us) {
    int i = 0;
    while (samples->items[i].time_us > time_us)
        i++;
    return samples->items[i].number;
}

static const char *describe_winner(Arena *arena, const Study *study, double fastest_us) {
    const Record *best = &study->subject->best;
    if (!best->schedule || best->time_us <= fastest_us)
        return " Each dot is a trial.";
    return arena_printf(arena, " The winner is the fastest %s: %s.",
                        study->measured ? "of the leaders when they were timed again"
                                        : "that was checked",
                        html_time(arena, best->time_us, study->measured));
}

void card_progress(Text *html, const Study *study) {
    static const char title[] = "Best time against trials";
    const Samples *samples = &study->samples;
    if (samples->count == 0) {
        html_empty_card(html, "third", title, "No trial has a time.");
        return;
    }
    Arena *arena = html->arena;
    double best_us = time_quantile(arena, samples, 0);
    Plot plot = {
        html,
        {"trial", 0, study->trials * 1.02, .linear = true},
        axis_around(study->measured ? "measured time, &micro;s" : "estimated time, &micro;s",
                    best_us, time_quantile(arena, samples, SHOWN_SHARE))};
    html_open_card(html, "third", title);
    plot_open(&plot, title);
    const char *class = arena_printf(arena, "faint %s", html_class(study->measured));
    int stride = stride_for(samples->count, MOST_DOTS);
    for (int i = 0; i < samples->count; i += stride)
        plot_dot(&plot, (Point){samples->items[i].number, samples->items[i].time_us}, class,
                 TRIAL_RADIUS, NULL);
    draw_best_so_far(&plot, study);
    plot_close(&plot);
    html_close_card(html, arena_printf(arena, "Within 5%% of the best at trial %d of %d.%s",
                                       first_trial_within(samples, best_us * 1.05), study->trials,
                                       describe_winner(arena, study, best_us)));
}

static bool is_on_roofline(const Subject *subject) {
    return subject->best.schedule && subject->has_target && subject->key.flops > 0 &&
           subject->key.bytes > 0;
}

// Operations per byte, and their rate.
static Point roofline_point(const Subject *subject) {
    const RecordKey *key = &subject->key;
    return (Point){key->flops / key->bytes, key->flops / subject->best.time_us * 1e6 /
                                                subject_rate_unit(subject).flops_per_s};
}

static void draw_subject(const Plot *plot, const Subject *subject, bool own) {
    Arena *arena = plot->html->arena;
    bool measured = subject_is_measured(subject);
    plot_dot(plot, roofline_point(subject),
             arena_printf(arena, "%s%s", own ? "" : "faint ", html_class(measured)),
             own ? WINNER_RADIUS : NEIGHBOUR_RADIUS,
             arena_printf(arena, "%s %s: %s", html_escape(arena, subject->key.workload),
                          html_escape(arena, subject->key.shape),
                          html_time(arena, subject->best.time_us, measured)));
}

static Subjects neighbours_of(Arena *arena, const Subject *subject, const Subjects *all) {
    Subjects found = {0};
    for (int i = 0; i < all->count; i += stride_for(all->count, MOST_NEIGHBOURS)) {
        const Subject *other = &all->items[i];
        if (other != subject && is_on_roofline(other) &&
            strcmp(other->key.target, subject->key.target) == 0)
            VEC_PUSH(arena, &found, *other);
    }
    return found;
}

static Plot roofline_axes(Text *html, RateUnit unit, Point ridge, Point own,
                          const Subjects *neighbours) {
    Point low = {fmin(own.x, ridge.x / 30), own.y}, high = {fmax(own.x, ridge.x * 10), own.y};
    for (int i = 0; i < neighbours->count; i++) {
        Point at = roofline_point(&neighbours->items[i]);
        low = (Point){fmin(low.x, at.x), fmin(low.y, at.y)};
        high = (Point){fmax(high.x, at.x), fmax(high.y, at.y)};
    }
    Axis x = axis_around("operations per byte", low.x, high.x);
    return (Plot){html, x,
                  axis_around(unit.name, fmin(low.y, ridge.y * x.low / ridge.x),
                              fmax(high.y, ridge.y * 1.5))};
}

void card_roofline(Text *html, const Subject *subject, const Subjects *all) {
    static const char title[] = "Roofline";
    if (!is_on_roofline(subject)) {
        html_empty_card(html, "third", title,
                        !subject->best.schedule ? "No record has been checked."
                        : !subject->has_target  ? "The peaks of that device are not known here."
                                                : "The workload does no arithmetic.");
        return;
    }
    Arena *arena = html->arena;
    const Target *target = &subject->target;
    double peak = roofline_peak_flops(target), bandwidth = target->memory_bytes_per_s;
    RateUnit unit = subject_rate_unit(subject);
    Point ridge = {peak / bandwidth, peak / unit.flops_per_s}, own = roofline_point(subject);
    Subjects neighbours = neighbours_of(arena, subject, all);
    Plot plot = roofline_axes(html, unit, ridge, own, &neighbours);
    html_open_card(html, "third", title);
    plot_open(&plot, title);
    Point roof[] = {
        {plot.x.low, plot.x.low * bandwidth / unit.flops_per_s}, ridge, {plot.x.high, ridge.y}};
    plot_line(&plot, roof, COUNT_OF(roof), "guide");
    plot_label(&plot, roof[2], arena_printf(arena, "%.4g %s", ridge.y, unit.name));
    for (int i = 0; i < neighbours.count; i++)
        draw_subject(&plot, &neighbours.items[i], false);
    draw_subject(&plot, subject, true);
    plot_close(&plot);
    html_close_card(html, arena_printf(arena, "%s is the limit here. The slope is %.4g GB/s.%s%s",
                                       own.x < ridge.x ? "Memory" : "Arithmetic", bandwidth / 1e9,
                                       target->cpu ? " Both peaks are nominal." : "",
                                       neighbours.count ? " Small dots are other problems." : ""));
}

static Samples predicted_samples(Arena *arena, const Study *study) {
    Samples predicted = {0};
    for (int i = 0; study->measured && i < study->samples.count; i++)
        if (study->samples.items[i].estimate_us > 0)
            VEC_PUSH(arena, &predicted, study->samples.items[i]);
    return predicted;
}

void card_predictions(Text *html, const Study *study) {
    static const char title[] = "Predicted against measured";
    Arena *arena = html->arena;
    Samples samples = predicted_samples(arena, study);
    if (samples.count == 0) {
        html_empty_card(html, "third", title,
                        study->measured ? "No measured trial has a prediction."
                                        : "Nothing has been measured yet. On the target's GPU, the "
                                          "same search measures its trials.");
        return;
    }
    double low = INFINITY, high = 0, slowest_us = time_quantile(arena, &samples, SHOWN_SHARE);
    for (int i = 0; i < samples.count; i++) {
        if (samples.items[i].time_us > slowest_us)
            continue;
        low = fmin(low, fmin(samples.items[i].time_us, samples.items[i].estimate_us));
        high = fmax(high, fmax(samples.items[i].time_us, samples.items[i].estimate_us));
    }
    Plot plot = {html, axis_around("predicted time, &micro;s", low, high),
                 axis_around("measured time, &micro;s", low, high)};
    html_open_card(html, "third", title);
    plot_open(&plot, title);
    plot_line(&plot, (Point[]){{plot.x.low, plot.y.low}, {plot.x.high, plot.y.high}}, 2, "guide");
    for (int i = 0; i < samples.count; i += stride_for(samples.count, MOST_DOTS))
        plot_dot(&plot, (Point){samples.items[i].estimate_us, samples.items[i].time_us},
                 "faint measured", TRIAL_RADIUS, NULL);
    plot_close(&plot);
    double correlation = rank_correlation(arena, &samples);
    html_close_card(html,
                    arena_printf(arena, "%sThe line marks an exact prediction.",
                                 isnan(correlation)
                                     ? ""
                                     : arena_printf(arena, "Rank correlation %.2f over %d trials. ",
                                                    correlation, samples.count)));
}
