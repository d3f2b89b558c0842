#include "search/tuner.h"

#include "base/clock.h"
#include "codegen/backend.h"
#include "search/session.h"

#include <string.h>

enum { CHECKED_LEADERS = 3 };

// Another GPU of the target's architecture can check its kernels, but not stand in for its speed.
static bool can_measure(const Runner *runner, const Target *target) {
    const DeviceInfo *device = &runner->device;
    if (device->emulated)
        return false;
    Target own;
    return strcmp(target->name, target->arch) == 0 ||
           (target_for_device(&own, device->name, device->major, device->minor, device->sm_count) ==
                TUNE_OK &&
            strcmp(own.name, target->name) == 0);
}

static tune_status run_session(Session *session) {
    if (session->measures)
        return measure_trials(session);
    TRY(estimate_trials(session));
    return estimate_verify_leaders(&(Record){0}, session, CHECKED_LEADERS);
}

const tune_record *tuner_public_record(Arena *arena, const Record *record) {
    bool measured = strcmp(record->source, SOURCE_MEASURED) == 0;
    return ARENA_NEW(arena, tune_record, .schedule = record->schedule, .time_us = record->time_us,
                     .measured = measured, .checked_on = record->checked_on,
                     .device = measured ? record->device : NULL, .timing = record->timing,
                     .registers = record->registers, .shared_bytes = record->shared_bytes);
}

static tune_status explain_no_winner(const Session *session) {
    if (session->failed.kinds.count)
        return error_set(TUNE_ERR_NOT_FOUND, "no candidate worked; for example: %s",
                         session->failed.kinds.items[0].example);
    if (session->stop == TUNE_STOP_TIME && session->trials == 0)
        return error_set(TUNE_ERR_NOT_FOUND, "the time was up before the first trial");
    if (session->trials > 0)
        return error_set(TUNE_ERR_NOT_FOUND, "no candidate compiled cleanly and passed its check");
    return space_explain_emptiness(&session->space);
}

static tune_status summarize(const tune_summary **out, Arena *arena, const Session *session,
                             bool cancelled) {
    const Tuning *tuning = &session->tuning;
    const DeviceInfo *found = &tuning->runner->device;
    const char *gpu = found->emulated ? NULL : arena_strdup(arena, found->name);
    const char *device = session->measures ? gpu : NULL;
    Record best;
    tune_status status = db_best(&best, arena, tuning->db, &tuning->key, device);
    if (status != TUNE_OK && status != TUNE_ERR_NOT_FOUND)
        return status;
    *out = ARENA_NEW(
        arena, tune_summary, .best = status == TUNE_OK ? tuner_public_record(arena, &best) : NULL,
        .device = device, .trials = session->trials, .earlier_trials = session->earlier_trials,
        .stop = cancelled ? TUNE_STOP_CANCELLED : session->stop,
        .rejected = reasons_list(arena, &session->space.rejected),
        .failed = reasons_list(arena, &session->failed),
        .refused = reasons_list(arena, &session->space.refused),
        .library_time_us = session->library_us, .seconds = clock_seconds() - session->began_s,
        .other_gpu = session->measures ? NULL : gpu);
    if (cancelled)
        return error_set(TUNE_ERR_INTERRUPTED, "interrupted");
    return status == TUNE_OK ? TUNE_OK : explain_no_winner(session);
}

tune_status tuner_search(const tune_summary **out, Arena *arena, const Tuning *tuning) {
    *out = NULL;
    Session session;
    tune_status status =
        session_open(&session, tuning, can_measure(tuning->runner, tuning->target));
    if (status == TUNE_OK)
        status = run_session(&session);
    if (status == TUNE_OK || status == TUNE_ERR_INTERRUPTED)
        status = summarize(out, arena, &session, status == TUNE_ERR_INTERRUPTED);
    session_close(&session);
    return status;
}

tune_status tuner_plain(const Executable **out, Arena *arena, const Problem *problem,
                        const Runner *runner) {
    *out = NULL;
    if (runner->device.emulated)
        return TUNE_OK;
    Schedule *sched = sched_new(arena, problem);
    TRY(rules_apply_plain(sched));
    Pipeline pipeline;
    TRY(postproc_bind(&pipeline, &runner->target, NULL));
    Program *program = ARENA_ARRAY(arena, Program, 1);
    TRY(schedule_lower(program, &(const char *){NULL}, arena, problem, &pipeline, sched_text(sched),
                       "plain"));
    Image *image = ARENA_ARRAY(arena, Image, 1);
    TRY(backend_compile(image, arena, backend_source(arena, program, &runner->target),
                        &runner->target));
    Executable plain = executable_make(arena, problem, program, image);
    *out = arena_copy(arena, &plain, sizeof plain);
    return TUNE_OK;
}
