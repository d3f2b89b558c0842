#include "search/queue.h"

#include "codegen/backend.h"

tune_status queue_open(Queue *out, Session *session) {
    const Tuning *tuning = &session->tuning;
    *out = (Queue){.session = session};
    if (tuning->runner)
        TRY(tuner_plain(&out->plain, session->arena, tuning->problem, tuning->runner));
    return pool_open(&out->pool, tuning->jobs);
}

static Trial *take_first(Queue *queue) {
    Trial *trial = queue->first;
    queue->first = trial->next;
    queue->count--;
    return trial;
}

void queue_close(Queue *queue) {
    pool_close(queue->pool);
    while (queue->first)
        trial_free(take_first(queue));
}

tune_status queue_clear(Queue *queue) {
    queue_close(queue);
    return pool_open(&queue->pool, queue->session->tuning.jobs);
}

void trial_free(Trial *trial) {
    if (trial)
        arena_free(trial->arena);
}

static void fail(Trial *trial, const char *kind, const char *reason) {
    trial->record.failure = kind;
    trial->record.reason = arena_strdup(trial->arena, reason);
    trial->record.checked_on = NULL;
}

static void reject(Trial *trial, Session *session, const char *rejected_by) {
    if (rejected_by)
        reasons_add(&session->space.rejected, rejected_by, error_message());
    else
        reasons_add(&session->space.refused, rejected_by = "schedule", error_message());
    fail(trial, "rejected", arena_printf(trial->arena, "%s: %s", rejected_by, error_message()));
}

const char *failure_kind(tune_status status) {
    switch (status) {
    case TUNE_ERR_COMPILE:
        return "compile";
    case TUNE_ERR_WRONG_RESULT:
        return "wrong_result";
    case TUNE_ERR_DEVICE:
        return "device";
    default:
        return NULL;
    }
}

tune_status trial_absorb(Trial *trial, Session *session, tune_status status) {
    const char *kind = failure_kind(status);
    if (!kind)
        return status;
    reasons_add(&session->failed, kind, error_message());
    fail(trial, kind, error_message());
    return TUNE_OK;
}

// Lowering starts again from the text, so what gets checked is exactly what gets stored. It can
// fail only for a record that another version made.
static void begin_compiling(Trial *trial, Queue *queue) {
    Session *session = queue->session;
    const Target *target = session->tuning.target;
    const char *rejected_by;
    if (schedule_lower(&trial->program, &rejected_by, trial->arena, session->tuning.problem,
                       &session->space.pipeline, trial->record.schedule, "record") != TUNE_OK) {
        reject(trial, session, rejected_by);
        return;
    }
    trial->compilation =
        pool_submit(queue->pool, backend_source(trial->arena, &trial->program, target), target);
}

void queue_push(Queue *queue, const Record *record) {
    Record own = queue->session->blank;
    own.schedule = record->schedule;
    own.answers = record->answers;
    own.estimate_us = record->estimate_us;
    own.time_us = queue->session->measures ? 0 : record->estimate_us;
    Arena *arena = arena_new();
    Trial *trial = ARENA_NEW(arena, Trial, .arena = arena, .record = record_copy(arena, &own));
    *(queue->first ? &queue->last->next : &queue->first) = trial;
    queue->last = trial;
    queue->count++;
    begin_compiling(trial, queue);
}

static tune_status check(Trial *trial, const Queue *queue) {
    Runner *runner = queue->session->tuning.runner;
    CheckReport report;
    CheckOptions options = {.seed = queue->session->tuning.options.seed, .plain = queue->plain};
    TRY(runner->check(runner, &report, &trial->executable, &options));
    trial->record.checked_on = runner->device.emulated ? "emulator" : "gpu";
    return TUNE_OK;
}

int64_t most_shared_bytes(const Program *program) {
    int64_t most = 0;
    for (int i = 0; i < program->kernels.count; i++)
        most = max_i64(most, program->kernels.items[i].launch.shared_bytes);
    return most;
}

static tune_status finish(Trial *trial, Queue *queue) {
    Session *session = queue->session;
    Image *image = ARENA_ARRAY(trial->arena, Image, 1);
    TRY(pool_wait(image, trial->arena, queue->pool, trial->compilation));
    trial->record.registers = image->most.registers;
    trial->record.shared_bytes = most_shared_bytes(&trial->program);
    if (backend_verify(image) != TUNE_OK) {
        reject(trial, session, BACKEND_VERIFY_NAME);
        return TUNE_OK;
    }
    trial->executable =
        executable_make(trial->arena, session->tuning.problem, &trial->program, image);
    return session->tuning.runner ? check(trial, queue) : TUNE_OK;
}

tune_status queue_pop(Trial **out, Queue *queue) {
    *out = NULL;
    TRY(session_check_cancelled(queue->session));
    Trial *trial = take_first(queue);
    tune_status status = trial->record.failure ? TUNE_OK : finish(trial, queue);
    status = trial_absorb(trial, queue->session, status);
    if (status == TUNE_OK)
        *out = trial;
    else
        trial_free(trial);
    return status;
}
