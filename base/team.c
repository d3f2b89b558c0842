#include "base/team.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

// Waking a thread takes as long as a small kernel, so an idle one first watches for a while.
enum { TEAM_LOOKS = 1 << 12, TEAM_LOOKS_PER_YIELD = 1 << 10, TEAM_PAGE_BYTES = 4096 };

struct Team {
    pthread_mutex_t turn;  // Held for the whole of a run.
    pthread_mutex_t mutex; // For all that follows.
    pthread_cond_t changed;
    int closing, members, started;
    unsigned char *scratch;
    size_t scratch_bytes; // Of each member.
    TeamTask *task;
    const uint64_t *arguments;
    long long items, taken, done;
    atomic_uint changes; // Counts the starts and ends of runs, and is read without the mutex too.
    pthread_t threads[];
};

static void team_announce(Team *team) {
    team->changes++;
    pthread_cond_broadcast(&team->changed);
}

// Yields only now and then, for the sake of a member that waits for this very processor.
static void team_relax(unsigned looks) {
    if (looks % TEAM_LOOKS_PER_YIELD == 0)
        sched_yield();
#ifdef __x86_64__
    __builtin_ia32_pause();
#else
    __asm__ volatile("isb");
#endif
}

static void team_await_change(Team *team) {
    unsigned seen = team->changes;
    pthread_mutex_unlock(&team->mutex);
    for (unsigned looks = 1; looks < TEAM_LOOKS && team->changes == seen; looks++)
        team_relax(looks);
    // Whoever announced still holds the mutex, and blocking on it would put this thread to sleep.
    for (unsigned looks = 1; pthread_mutex_trylock(&team->mutex) != 0; looks++)
        team_relax(looks);
    if (team->changes == seen)
        pthread_cond_wait(&team->changed, &team->mutex);
}

// Shares get smaller toward the end, so a member that starts late or runs slowly delays no other.
static void team_work(Team *team, int member) {
    while (team->taken < team->items) {
        long long first = team->taken,
                  count = (team->items - first - 1) / (2LL * team->members) + 1;
        team->taken += count;
        pthread_mutex_unlock(&team->mutex);
        for (long long item = first; item < first + count; item++)
            team->task(team->arguments, item, team->scratch + (size_t)member * team->scratch_bytes);
        pthread_mutex_lock(&team->mutex);
        team->done += count;
        if (team->done == team->items && member > 0)
            team_announce(team);
    }
}

static void *team_serve(void *argument) {
    Team *team = argument;
    pthread_mutex_lock(&team->mutex);
    int member = ++team->started;
    while (!team->closing) {
        team_work(team, member);
        team_await_change(team);
    }
    pthread_mutex_unlock(&team->mutex);
    return NULL;
}

TEAM_API Team *team_open(int threads) {
    Team *team = calloc(1, sizeof *team + sizeof(pthread_t) * (size_t)threads);
    if (!team)
        return NULL;
    pthread_mutex_init(&team->turn, NULL);
    pthread_mutex_init(&team->mutex, NULL);
    pthread_cond_init(&team->changed, NULL);
    // Signals are the application's business, so they go to its own threads.
    sigset_t all, callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    team->members = 1;
    while (team->members < threads &&
           pthread_create(&team->threads[team->members], NULL, team_serve, team) == 0)
        team->members++;
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    return team;
}

TEAM_API void team_close(Team *team) {
    if (!team)
        return;
    pthread_mutex_lock(&team->mutex);
    team->closing = 1;
    team_announce(team);
    pthread_mutex_unlock(&team->mutex);
    for (int member = 1; member < team->members; member++)
        pthread_join(team->threads[member], NULL);
    pthread_cond_destroy(&team->changed);
    pthread_mutex_destroy(&team->mutex);
    pthread_mutex_destroy(&team->turn);
    free(team->scratch);
    free(team);
}

static int team_reserve(Team *team, size_t bytes) {
    if (bytes < team->scratch_bytes)
        return 0;
    bytes = (bytes / TEAM_PAGE_BYTES + 1) * TEAM_PAGE_BYTES;
    free(team->scratch);
    team->scratch = aligned_alloc(TEAM_PAGE_BYTES, bytes * (size_t)team->members);
    team->scratch_bytes = team->scratch ? bytes : 0;
    return team->scratch ? 0 : ENOMEM;
}

TEAM_API int team_run(Team *team, TeamTask *task, const uint64_t *arguments, long long items,
                      long long scratch_bytes) {
    pthread_mutex_lock(&team->turn);
    pthread_mutex_lock(&team->mutex);
    int failure = team_reserve(team, (size_t)scratch_bytes);
    team->task = task;
    team->arguments = arguments;
    team->items = failure ? 0 : items;
    team->taken = team->done = 0;
    if (items > 1)
        team_announce(team);
    team_work(team, 0);
    while (team->done < team->items)
        team_await_change(team);
    pthread_mutex_unlock(&team->mutex);
    pthread_mutex_unlock(&team->turn);
    return failure;
}
