#include "base/team.h"
#include "tests/support/test.h"

#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 3, MOST_ITEMS = 300, RUNS = 200, SCRATCH_BYTES = 5000 };

typedef struct {
    atomic_int visits[MOST_ITEMS];
    atomic_int disturbed; // Items whose scratch memory another thread wrote to.
} Counts;

static void count_item(const uint64_t *arguments, long long item, unsigned char *scratch) {
    Counts *counts;
    memcpy(&counts, arguments, sizeof(uint64_t));
    memset(scratch, (unsigned char)item, SCRATCH_BYTES);
    counts->visits[item]++;
    for (int i = 0; i < SCRATCH_BYTES; i += 500)
        counts->disturbed += ((volatile unsigned char *)scratch)[i] != (unsigned char)item;
}

// Returns NULL if every run did each of its items once, and no other.
static void *run_many(void *team) {
    for (int run = 0; run < RUNS; run++) {
        Counts counts = {0};
        int items = run * 7 % MOST_ITEMS;
        if (team_run(team, count_item, &(uint64_t){(uintptr_t)&counts}, items, SCRATCH_BYTES + run))
            return team;
        for (int item = 0; item < MOST_ITEMS; item++)
            if (counts.visits[item] != (item < items) || counts.disturbed)
                return team;
    }
    return NULL;
}

static void test_each_item_runs_once_whoever_calls(void **state) {
    (void)state;
    Team *team = team_open(THREADS);
    pthread_t other;
    void *others_failure;
    assert_int_equal(pthread_create(&other, NULL, run_many, team), 0);
    assert_null(run_many(team));
    assert_int_equal(pthread_join(other, &others_failure), 0);
    assert_null(others_failure);
    team_close(team);
}

static void meet(const uint64_t *arguments, long long item, unsigned char *scratch) {
    (void)item, (void)scratch;
    pthread_barrier_t *barrier;
    memcpy(&barrier, arguments, sizeof(uint64_t));
    pthread_barrier_wait(barrier);
}

// With fewer threads at work, this would never return.
static void test_all_threads_work_at_once(void **state) {
    (void)state;
    Team *team = team_open(THREADS);
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (int run = 0; run < 3; run++)
        assert_int_equal(team_run(team, meet, &(uint64_t){(uintptr_t)&barrier}, THREADS, 0), 0);
    pthread_barrier_destroy(&barrier);
    team_close(team);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_item_runs_once_whoever_calls),
        cmocka_unit_test(test_all_threads_work_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
