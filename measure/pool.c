#include "measure/pool.h"

#include <errno.h>
#include <pthread.h>
#include <sys/queue.h>

// NVRTC recurses deeply, and a thread's default stack depends on the process's limits.
enum { STACK_BYTES = 64 << 20 };

struct Compilation {
    TAILQ_ENTRY(Compilation) link;
    Arena *arena; // Holds this struct and all that it points to.
    const char *source;
    Target target;
    bool done;
    tune_status status;
    const char *message;
    Image image;
};

struct Pool {
    Arena *arena;
    VEC(pthread_t) threads;
    pthread_mutex_t mutex;
    pthread_cond_t submitted, finished;
    TAILQ_HEAD(, Compilation) compilations; // Not yet waited for, oldest first.
    Compilation *next;                      // The oldest of them that has not begun.
    bool closing;
};

static void compile(Compilation *job) {
    job->status = backend_compile(&job->image, job->arena, job->source, &job->target);
    if (job->status != TUNE_OK)
        job->message = arena_strdup(job->arena, error_message());
}

static void *compile_until_closed(void *argument) {
    Pool *pool = argument;
    pthread_mutex_lock(&pool->mutex);
    while (!pool->closing) {
        Compilation *job = pool->next;
        if (!job) {
            pthread_cond_wait(&pool->submitted, &pool->mutex);
            continue;
        }
        pool->next = TAILQ_NEXT(job, link);
        pthread_mutex_unlock(&pool->mutex);
        compile(job);
        pthread_mutex_lock(&pool->mutex);
        job->done = true;
        pthread_cond_signal(&pool->finished);
    }
    pthread_mutex_unlock(&pool->mutex);
    return NULL;
}

static int start_threads(Pool *pool, int count) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    int failure = pthread_attr_setstacksize(&attributes, STACK_BYTES);
    while (!failure && pool->threads.count < count) {
        pthread_t thread;
        failure = pthread_create(&thread, &attributes, compile_until_closed, pool);
        if (!failure)
            VEC_PUSH(pool->arena, &pool->threads, thread);
    }
    pthread_attr_destroy(&attributes);
    return failure;
}

tune_status pool_open(Pool **out, int threads) {
    *out = NULL;
    if (threads < 1)
        return error_set(TUNE_ERR_ARGUMENT, "compiling needs at least one thread, not %d", threads);
    Arena *arena = arena_new();
    Pool *pool = ARENA_NEW(arena, Pool, .arena = arena);
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->submitted, NULL);
    pthread_cond_init(&pool->finished, NULL);
    TAILQ_INIT(&pool->compilations);
    int failure = start_threads(pool, threads);
    if (failure) {
        pool_close(pool);
        errno = failure;
        return error_from_errno("cannot start %d compile threads", threads);
    }
    *out = pool;
    return TUNE_OK;
}

void pool_close(Pool *pool) {
    if (!pool)
        return;
    pthread_mutex_lock(&pool->mutex);
    pool->closing = true;
    pthread_cond_broadcast(&pool->submitted);
    pthread_mutex_unlock(&pool->mutex);
    for (int i = 0; i < pool->threads.count; i++)
        pthread_join(pool->threads.items[i], NULL);
    for (Compilation *job = TAILQ_FIRST(&pool->compilations), *later; job; job = later) {
        later = TAILQ_NEXT(job, link);
        arena_free(job->arena);
    }
    pthread_cond_destroy(&pool->finished);
    pthread_cond_destroy(&pool->submitted);
    pthread_mutex_destroy(&pool->mutex);
    arena_free(pool->arena);
}

Compilation *pool_submit(Pool *pool, const char *source, const Target *target) {
    Arena *arena = arena_new();
    Compilation *job = ARENA_NEW(arena, Compilation, .arena = arena,
                                 .source = arena_strdup(arena, source), .target = *target);
    pthread_mutex_lock(&pool->mutex);
    TAILQ_INSERT_TAIL(&pool->compilations, job, link);
    if (!pool->next)
        pool->next = job;
    pthread_cond_signal(&pool->submitted);
    pthread_mutex_unlock(&pool->mutex);
    return job;
}

tune_status pool_wait(Image *out, Arena *arena, Pool *pool, Compilation *compilation) {
    pthread_mutex_lock(&pool->mutex);
    while (!compilation->done)
        pthread_cond_wait(&pool->finished, &pool->mutex);
    TAILQ_REMOVE(&pool->compilations, compilation, link);
    pthread_mutex_unlock(&pool->mutex);

    tune_status status = compilation->status;
    *out = status == TUNE_OK ? image_copy(arena, &compilation->image) : (Image){0};
    if (status != TUNE_OK)
        error_format("%s", compilation->message);
    arena_free(compilation->arena);
    return status;
}
