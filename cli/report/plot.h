// Draws axes, dots and lines as inline SVG. The style sheet gives them their looks.
#ifndef TUNE_CLI_REPORT_PLOT_H
#define TUNE_CLI_REPORT_PLOT_H

#include "base/text.h"

#include <stdbool.h>

typedef struct {
    const char *title;
    double low, high; // Above 0 unless `linear`.
    bool linear;
} Axis;

typedef struct {
    Text *html;
    Axis x, y;
} Plot;

typedef struct {
    double x, y;
} Point;

/// A logarithmic axis with some room around the range, which may be a single value.
Axis axis_around(const char *title, double low, double high);

void plot_open(const Plot *plot, const char *description);
void plot_close(const Plot *plot);
/// Left out if it is off the axes. `tip` is markup, or NULL.
void plot_dot(const Plot *plot, Point at, const char *class, double radius, const char *tip);
/// Points off the axes are moved onto their edge.
void plot_line(const Plot *plot, const Point *points, int count, const char *class);
/// Above the point, and ending at it.
void plot_label(const Plot *plot, Point at, const char *text);

#endif
