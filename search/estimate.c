// A search without a GPU: the model's estimates are the trials, and then the leaders must prove
// that they compile cleanly and are right. Nothing here depends on the number of threads.
#include "search/queue.h"

enum {
    BATCH_TRIALS = 250, // Stored in one transaction.
    RANKS_CONSIDERED = 4000,
    CONSECUTIVE_RANKS = 24,
    RANK_GROWTH_DIVISOR = 6,
};

static tune_status estimate_batch(Records *batch, Arena *arena, Session *session) {
    while (batch->count < BATCH_TRIALS && session->trials < session->wanted_trials) {
        Record record;
        TRY(session_propose(&record, arena, session));
        record.time_us = record.estimate_us;
        VEC_PUSH(arena, batch, record);
        session_count(session, &record);
        session_show_progress(session, session->trials);
    }
    return TUNE_OK;
}

tune_status estimate_trials(Session *session) {
    if (session->trials < session->wanted_trials)
        TRY(session_prepare(session));
    session_begin_phase(session, TUNE_PHASE_ESTIMATING, session->trials, session->wanted_trials);
    Arena *arena = arena_new();
    tune_status status = TUNE_OK;
    while (status == TUNE_OK && session->trials < session->wanted_trials) {
        arena_reset(arena);
        Records batch = {0};
        status = estimate_batch(&batch, arena, session);
        tune_status stored =
            db_store(session->tuning.db, &session->tuning.key, batch.items, batch.count);
        if (stored != TUNE_OK)
            status = stored;
    }
    arena_free(arena);
    return status == TUNE_ERR_NOT_FOUND ? TUNE_OK : status;
}

// Neighbours in the ranking tend to share a flaw, such as a tile that spills. After a run of them
// the steps grow, so that some sixty compiles reach the end of the ranking.
static int next_rank(int rank) {
    return rank + (rank < CONSECUTIVE_RANKS ? 1 : rank / RANK_GROWTH_DIVISOR);
}

typedef struct {
    Queue queue;
    Records ranking;
    int pushed_rank; // The next one to consider for the queue.
    int wanted, passed, lost;
} Walk;

// Compiles ahead only as far as is likely to be needed, since a compile cannot be abandoned.
static void compile_ahead(Walk *walk, int jobs) {
    int64_t useful = min_i64(jobs + 1, walk->wanted - walk->passed + walk->lost);
    while (walk->queue.count < useful && walk->pushed_rank < walk->ranking.count) {
        const Record *record = &walk->ranking.items[walk->pushed_rank];
        if (!record->checked_on)
            queue_push(&walk->queue, record);
        walk->pushed_rank = next_rank(walk->pushed_rank);
    }
}

static tune_status verify_next(Record *out, Walk *walk, Session *session) {
    compile_ahead(walk, session->tuning.jobs);
    Trial *trial;
    TRY(queue_pop(&trial, &walk->queue));
    *out = record_copy(session->arena, &trial->record);
    trial_free(trial);
    return db_store(session->tuning.db, &session->tuning.key, out, 1);
}

static tune_status walk_ranking(Record *first, Walk *walk, Session *session) {
    for (int rank = 0; rank < walk->ranking.count && walk->passed < walk->wanted;
         rank = next_rank(rank)) {
        Record record = walk->ranking.items[rank];
        if (walk->passed == 0)
            session->best_us = record.time_us;
        session_show_progress(session, walk->passed);
        if (!record.checked_on)
            TRY(verify_next(&record, walk, session));
        if (record.failure)
            walk->lost++;
        else if (walk->passed++ == 0)
            *first = record;
        if (walk->passed && session_out_of_time(session))
            break;
    }
    return TUNE_OK;
}

tune_status estimate_verify_leaders(Record *first, Session *session, int wanted) {
    *first = (Record){0};
    Walk walk = {.wanted = wanted};
    TRY(db_leaders(&walk.ranking, session->arena, session->tuning.db, &session->tuning.key,
                   SOURCE_ESTIMATED, "", RANKS_CONSIDERED));
    session_begin_phase(session, TUNE_PHASE_CHECKING, 0, min_i64(wanted, walk.ranking.count));
    tune_status status = queue_open(&walk.queue, session);
    if (status == TUNE_OK)
        status = walk_ranking(first, &walk, session);
    queue_close(&walk.queue);
    return status;
}

tune_status estimate_apart(Session *session, const Tuning *tuning, int64_t trials) {
    *session = (Session){0};
    Tuning apart = *tuning;
    apart.runner = NULL;
    apart.options.trials = trials;
    TRY(db_open(&apart.db, NULL, DB_UPDATE));
    TRY(session_open(session, &apart, false));
    return estimate_trials(session);
}

void estimate_close_apart(Session *session) {
    db_close(session->tuning.db);
    session_close(session);
}
