#include "replay/compile.h"

#include "measure/other_sizes.h"
#include "measure/pool.h"
#include "measure/thread.h"

#include <stdatomic.h>
#include <stdio.h>

typedef struct {
    Variant *variant;
    Compilation *compilation;
    tune_status status; // Of its check.
    char message[1024];
} Job;

typedef struct {
    VEC(Job) jobs;
    atomic_int next_to_check;
} Batch;

// One run serves: beyond the tuned sizes it has whole tiles and partial ones.
static tune_status check(Arena *arena, const Variant *variant) {
    Executable executable =
        executable_make(arena, variant->problem, &variant->program, &variant->image);
    Runner *runner;
    TRY(runner_open(&runner,
                    &(RunnerOptions){.target = variant->target, .device = DEVICE_EMULATOR}));
    tune_status status = check_beyond_tuned_sizes(arena, runner, &executable, (CheckOptions){0});
    runner_close(runner);
    return status;
}

static void *take_checks(void *context) {
    Batch *batch = context;
    for (int at; (at = atomic_fetch_add(&batch->next_to_check, 1)) < batch->jobs.count;) {
        Job *job = &batch->jobs.items[at];
        Arena *arena = arena_new();
        if (job->variant->needs_check && (job->status = check(arena, job->variant)) != TUNE_OK)
            snprintf(job->message, sizeof job->message, "%s", error_message());
        arena_free(arena);
    }
    return NULL;
}

static tune_status check_all(Batch *batch, Arena *arena, int threads) {
    pthread_t *helpers = ARENA_ARRAY(arena, pthread_t, threads);
    int started = 0;
    while (started + 1 < min_i64(threads, batch->jobs.count) &&
           thread_start(&helpers[started], take_checks, batch) == TUNE_OK)
        started++;
    take_checks(batch);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
    for (int i = 0; i < batch->jobs.count; i++) {
        const Job *job = &batch->jobs.items[i];
        if (job->status != TUNE_OK)
            return variant_blame(error_set(job->status, "its check failed: %s", job->message),
                                 arena, job->variant);
    }
    return TUNE_OK;
}

static tune_status compile_in(Pool *pool, Library *library, Arena *arena, bool all) {
    Batch batch = {0};
    for (int i = 0; i < library->functions.count; i++) {
        for (int k = 0; k < library->functions.items[i].variants.count; k++) {
            Variant *variant = &library->functions.items[i].variants.items[k];
            if (!all && !variant->needs_check)
                continue;
            const char *source = backend_source(arena, &variant->program, variant->target);
            VEC_PUSH(arena, &batch.jobs,
                     (Job){variant, pool_submit(pool, source, variant->target)});
        }
    }
    for (int i = 0; i < batch.jobs.count; i++) {
        const Job *job = &batch.jobs.items[i];
        tune_status status = pool_wait(&job->variant->image, arena, pool, job->compilation);
        if (status != TUNE_OK)
            return variant_blame(status, arena, job->variant);
    }
    return check_all(&batch, arena, pool_size(pool));
}

tune_status library_compile(Library *library, Arena *arena, int jobs, bool all) {
    Pool *pool;
    TRY(pool_open(&pool, jobs));
    tune_status status = compile_in(pool, library, arena, all);
    pool_close(pool);
    return status;
}
