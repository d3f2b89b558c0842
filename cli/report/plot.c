#include "cli/report/plot.h"

#include <math.h>

enum { WIDTH = 360, HEIGHT = 250, LEFT = 48, RIGHT = 348, TOP = 8, BOTTOM = 210, MOST_TICKS = 6 };
static const double LEAST = 1e-12, MOST = 1e18; // Whatever a damaged record holds.

typedef VEC(double) Ticks;

Axis axis_around(const char *title, double low, double high) {
    low = fmin(fmax(low, LEAST), MOST);
    high = fmin(fmax(high, low), MOST);
    double room = fmax(1.08, pow(high / low, 0.07));
    return (Axis){title, low / room, high * room};
}

static double fraction(const Axis *axis, double value) {
    return axis->linear ? (value - axis->low) / (axis->high - axis->low)
                        : log(value / axis->low) / log(axis->high / axis->low);
}

static double on_edge(double fraction) {
    return fmin(1, fmax(0, fraction));
}

static Point place(const Plot *plot, Point at) {
    return (Point){LEFT + (RIGHT - LEFT) * on_edge(fraction(&plot->x, at.x)),
                   BOTTOM - (BOTTOM - TOP) * on_edge(fraction(&plot->y, at.y))};
}

static Ticks even_ticks(Arena *arena, const Axis *axis) {
    double least = fmax((axis->high - axis->low) / (MOST_TICKS - 1), axis->linear);
    double decade = pow(10, floor(log10(least))), times = least / decade;
    double step = decade * (times <= 1 ? 1 : times <= 2 ? 2 : times <= 5 ? 5 : 10);
    Ticks ticks = {0};
    for (int64_t i = (int64_t)ceil(axis->low / step); (double)i * step <= axis->high; i++)
        VEC_PUSH(arena, &ticks, (double)i * step);
    return ticks;
}

static Ticks choose_ticks(Arena *arena, const Axis *axis) {
    static const double steps[] = {1, 2, 5};
    double decades = axis->linear ? 0 : log10(axis->high / axis->low);
    if (decades < 0.8)
        return even_ticks(arena, axis);
    Ticks ticks = {0};
    int stride = (int)ceil(decades / MOST_TICKS);
    for (int power = (int)floor(log10(axis->low)); pow(10, power) <= axis->high; power += stride) {
        for (size_t i = 0; i < (decades < 2.2 ? COUNT_OF(steps) : 1); i++) {
            double value = steps[i] * pow(10, power);
            if (value >= axis->low && value <= axis->high)
                VEC_PUSH(arena, &ticks, value);
        }
    }
    return ticks;
}

static const char *tick_text(Arena *arena, double value) {
    if (value >= 1e6)
        return arena_printf(arena, "%gM", value / 1e6);
    return value >= 1e4 ? arena_printf(arena, "%gk", value / 1e3)
                        : arena_printf(arena, "%g", value);
}

void plot_open(const Plot *plot, const char *description) {
    Text *html = plot->html;
    text_printf(html, "<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"%s\">\n", WIDTH, HEIGHT,
                description);
    Ticks ticks = choose_ticks(html->arena, &plot->x);
    for (int i = 0; i < ticks.count; i++) {
        double x = place(plot, (Point){ticks.items[i], plot->y.low}).x;
        text_printf(html,
                    "<path class=\"grid\" d=\"M%.1f %dV%d\"/><text x=\"%.1f\" y=\"%d\">%s</text>\n",
                    x, TOP, BOTTOM, x, BOTTOM + 15, tick_text(html->arena, ticks.items[i]));
    }
    ticks = choose_ticks(html->arena, &plot->y);
    for (int i = 0; i < ticks.count; i++) {
        double y = place(plot, (Point){plot->x.low, ticks.items[i]}).y;
        text_printf(html,
                    "<path class=\"grid\" d=\"M%d %.1fH%d\"/>"
                    "<text class=\"end\" x=\"%d\" y=\"%.1f\">%s</text>\n",
                    LEFT, y, RIGHT, LEFT - 6, y + 3.5, tick_text(html->arena, ticks.items[i]));
    }
    text_printf(html, "<path class=\"axis\" d=\"M%d %dV%dH%d\"/>\n", LEFT, TOP, BOTTOM, RIGHT);
    text_printf(html, "<text x=\"%d\" y=\"%d\">%s</text>\n", (LEFT + RIGHT) / 2, HEIGHT - 6,
                plot->x.title);
    text_printf(html, "<text transform=\"translate(10 %d) rotate(-90)\">%s</text>\n",
                (TOP + BOTTOM) / 2, plot->y.title);
}

void plot_close(const Plot *plot) {
    text_append(plot->html, "</svg>\n");
}

static bool is_on(const Axis *axis, double value) {
    return value >= axis->low && value <= axis->high;
}

void plot_dot(const Plot *plot, Point at, const char *class, double radius, const char *tip) {
    if (!is_on(&plot->x, at.x) || !is_on(&plot->y, at.y))
        return;
    at = place(plot, at);
    text_printf(plot->html, "<circle class=\"%s\" cx=\"%.1f\" cy=\"%.1f\" r=\"%g\"", class, at.x,
                at.y, radius);
    if (tip)
        text_printf(plot->html, "><title>%s</title></circle>\n", tip);
    else
        text_append(plot->html, "/>\n");
}

void plot_line(const Plot *plot, const Point *points, int count, const char *class) {
    text_printf(plot->html, "<polyline class=\"%s\" points=\"", class);
    for (int i = 0; i < count; i++) {
        Point at = place(plot, points[i]);
        text_printf(plot->html, "%s%.1f,%.1f", i ? " " : "", at.x, at.y);
    }
    text_append(plot->html, "\"/>\n");
}

void plot_label(const Plot *plot, Point at, const char *text) {
    at = place(plot, at);
    text_printf(plot->html, "<text class=\"end\" x=\"%.1f\" y=\"%.1f\">%s</text>\n", at.x - 2,
                at.y - 6, text);
}
