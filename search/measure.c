// A search on a GPU. The model's favourites go first, then the strategy's; later candidates compile
// while one is checked and timed. In the end the leaders are timed again, side by side.

#include "measure/timer.h"
#include "search/queue.h"
#include "workload/analysis.h"

#include <string.h>

enum {
    FINALISTS = 8,
    MOST_IN_FINAL = FINALISTS + 1, // With the standing winner.
    FINAL_ATTEMPTS = 4,
    QUEUED_PER_JOB = 2, // So that one slow compile at the head does not idle the other threads.
};

typedef struct {
    Session *session;
    Queue queue;
    Timer timer;
    bool spent; // No more candidates will come.
} Measuring;

static tune_status push_candidate(Measuring *run) {
    Session *session = run->session;
    arena_reset(session->scratch);
    Record record;
    TRY(session_propose(&record, session->scratch, session));
    queue_push(&run->queue, &record);
    return TUNE_OK;
}

static tune_status fill_queue(Measuring *run) {
    const Session *session = run->session;
    int64_t room = min_i64((int64_t)QUEUED_PER_JOB * session->tuning.jobs,
                           session->wanted_trials - session->trials);
    while (!run->spent && run->queue.count < room) {
        tune_status status = push_candidate(run);
        run->spent = status == TUNE_ERR_NOT_FOUND;
        if (!run->spent)
            TRY(status);
    }
    return TUNE_OK;
}

static void note_timing(Trial *trial, const Timing *timing) {
    trial->record.time_us = timing->time_us;
    trial->record.timing = timing->mode;
}

static tune_status screen(Trial *trial, Measuring *run) {
    if (trial->record.failure)
        return TUNE_OK;
    Timing timing;
    tune_status status = timer_screen(&timing, &run->timer, &trial->executable);
    if (status == TUNE_OK)
        note_timing(trial, &timing);
    return trial_absorb(trial, run->session, status);
}

static tune_status store(const Measuring *run, const Record *records, int count) {
    return db_store(run->session->tuning.db, &run->session->tuning.key, records, count);
}

static tune_status measure_next(Measuring *run) {
    Trial *trial;
    TRY(queue_pop(&trial, &run->queue));
    tune_status status = screen(trial, run);
    if (status == TUNE_OK)
        status = store(run, &trial->record, 1);
    if (status == TUNE_OK) {
        session_count(run->session, &trial->record);
        session_show_progress(run->session, run->session->trials);
    }
    trial_free(trial);
    return status;
}

// The clock may be another than when the stored trials ran, so new ones are timed beside one of
// those. Not beside a finalist, if there is a choice: under the final's steady load a GPU slows
// down.
static tune_status resume_timer(Measuring *run) {
    Session *session = run->session;
    Records leaders;
    TRY(db_leaders(&leaders, session->arena, session->tuning.db, &session->tuning.key,
                   SOURCE_MEASURED, session->blank.device, MOST_IN_FINAL + 1));
    if (leaders.count == 0)
        return TUNE_OK;
    const Record *anchor = leaders.items;
    while (anchor->confirmed && anchor < &leaders.items[leaders.count - 1])
        anchor++;
    Trial *trial;
    queue_push(&run->queue, anchor);
    TRY(queue_pop(&trial, &run->queue));
    tune_status status = TUNE_OK;
    if (trial->record.failure)
        status = store(run, &trial->record, 1);
    else
        timer_resume(&run->timer, &trial->executable, anchor->time_us);
    trial_free(trial);
    return status;
}

static tune_status measure_candidates(Measuring *run) {
    Session *session = run->session;
    TRY(resume_timer(run));
    TRY(session_prepare(session));
    session_begin_phase(session, TUNE_PHASE_MEASURING, session->trials, session->wanted_trials);
    TRY(fill_queue(run));
    while (run->queue.count > 0) {
        TRY(measure_next(run));
        if (session->trials < session->wanted_trials && session_out_of_time(session)) {
            session->stop = TUNE_STOP_TIME;
            return queue_clear(&run->queue);
        }
        TRY(fill_queue(run));
    }
    return TUNE_OK;
}

typedef struct {
    Trial *trials[MOST_IN_FINAL];
    int count;
} Final;

// The standing winner always defends its place, however the others' single readings compare.
static tune_status push_finalists(Measuring *run) {
    Session *session = run->session;
    const Tuning *tuning = &session->tuning;
    const char *device = session->blank.device;
    Records leaders;
    TRY(db_leaders(&leaders, session->arena, tuning->db, &tuning->key, SOURCE_MEASURED, device,
                   FINALISTS));
    if (leaders.count == 0)
        return TUNE_OK;
    Record winner;
    TRY(db_best(&winner, session->arena, tuning->db, &tuning->key, device));
    queue_push(&run->queue, &winner);
    for (int i = 0; i < leaders.count; i++)
        if (strcmp(leaders.items[i].schedule, winner.schedule) != 0)
            queue_push(&run->queue, &leaders.items[i]);
    return TUNE_OK;
}

// Each finalist is checked once more, and timed alone so that a fault can be put down to it.
static tune_status admit_finalists(Final *final, Measuring *run) {
    session_begin_phase(run->session, TUNE_PHASE_COMPARING, 0, run->queue.count);
    for (int done = 1; run->queue.count > 0; done++) {
        Trial *trial;
        TRY(queue_pop(&trial, &run->queue));
        final->trials[final->count++] = trial;
        TRY(screen(trial, run));
        if (trial->record.failure) {
            TRY(store(run, &trial->record, 1));
            trial_free(final->trials[--final->count]);
        }
        session_show_progress(run->session, done);
    }
    return TUNE_OK;
}

static tune_status compare(const Final *final, Measuring *run) {
    const Executable *executables[COUNT_OF(final->trials)];
    for (int i = 0; i < final->count; i++)
        executables[i] = &final->trials[i]->executable;
    Timing timings[COUNT_OF(final->trials) + 1];
    if (problem_is_plain_product(&(PlainProduct){0}, run->session->tuning.problem) &&
        timer_compare(timings, &run->timer, executables, final->count, true) == TUNE_OK) {
        run->session->library_us = timings[final->count].time_us;
    } else {
        TRY(session_check_cancelled(run->session));
        TRY(timer_compare(timings, &run->timer, executables, final->count, false));
    }
    Record records[COUNT_OF(final->trials)];
    for (int i = 0; i < final->count; i++) {
        note_timing(final->trials[i], &timings[i]);
        records[i] = final->trials[i]->record;
        records[i].confirmed = true;
    }
    return store(run, records, final->count);
}

// TUNE_ERR_DEVICE if it is worth another attempt.
static tune_status hold_final(Measuring *run) {
    TRY(push_finalists(run));
    if (run->queue.count == 0)
        return TUNE_OK;
    Final final = {0};
    tune_status status = admit_finalists(&final, run);
    if (status == TUNE_OK)
        status = final.count
                     ? compare(&final, run)
                     : error_set(TUNE_ERR_DEVICE, "the leaders failed when they were run again");
    for (int i = 0; i < final.count; i++)
        trial_free(final.trials[i]);
    return status;
}

static tune_status measure_and_compare(Measuring *run) {
    if (run->session->trials < run->session->wanted_trials)
        TRY(measure_candidates(run));
    tune_status status = TUNE_ERR_DEVICE;
    for (int attempt = 0; attempt < FINAL_ATTEMPTS && status == TUNE_ERR_DEVICE; attempt++)
        status = hold_final(run);
    return status;
}

tune_status measure_trials(Session *session) {
    Measuring run = {.session = session, .timer = {.runner = session->tuning.runner}};
    tune_status status = queue_open(&run.queue, session);
    if (status == TUNE_OK)
        status = measure_and_compare(&run);
    queue_close(&run.queue);
    timer_free(&run.timer);
    return status;
}
