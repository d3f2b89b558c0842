// A search's progress on standard error: a live line on a terminal, else a line now and then.
#ifndef TUNE_CLI_PROGRESS_H
#define TUNE_CLI_PROGRESS_H

#include <tune.h>

/// Start one at zero.
typedef struct {
    bool shown, live;
    tune_phase phase;
    double shown_s;
} ProgressLine;

/// A tune_search_options.progress whose `user` is a ProgressLine.
void progress_show(void *line, const tune_progress *progress);
/// Takes a live line off the screen.
void progress_clear(const ProgressLine *line);

#endif
