// Trials on their way from a schedule's text to a checked kernel. They compile side by side, and
// come out in the order in which they went in. Internal to search/.
#ifndef TUNE_SEARCH_QUEUE_H
#define TUNE_SEARCH_QUEUE_H

#include "measure/pool.h"
#include "search/session.h"

typedef struct Trial {
    Arena *arena; // Holds the trial itself.
    Record record;
    Executable executable; // Unless the record has a failure.
    // Private:
    Program program;
    Compilation *compilation;
    struct Trial *next;
} Trial;

typedef struct {
    Session *session;
    Pool *pool;
    const Executable *plain;
    Trial *first, *last;
    int count;
} Queue;

/// The queue needs queue_close, also after a failure.
tune_status queue_open(Queue *out, Session *session);
void queue_close(Queue *queue);
/// Drops the trials that are in it, and their compilations.
tune_status queue_clear(Queue *queue);

/// Lowers the record's schedule and starts its compilation. Copies the schedule, its answers and
/// its estimate into a new record of this session.
void queue_push(Queue *queue, const Record *record);
/// Takes the oldest trial through the filter of machine code and, if there is a runner, the check.
/// What is wrong with the candidate goes into its record; a status is about anything else.
/// The caller owns `*out`, which is NULL on failure.
tune_status queue_pop(Trial **out, Queue *queue);

/// If `status` blames the candidate, records and counts that, and returns TUNE_OK.
tune_status trial_absorb(Trial *trial, Session *session, tune_status status);
/// Accepts NULL.
void trial_free(Trial *trial);

#endif
