// The shared library, through its header alone.
#include "tests/support/test.h"

#include <tune.h>

#define assert_status(call, expected)                                                              \
    do {                                                                                           \
        if ((call) != (expected))                                                                  \
            FAIL("%s: %s", #call, tune_last_error());                                              \
    } while (0)

static tune_problem *open_problem(void) {
    tune_problem_options options = TUNE_PROBLEM_INIT;
    options.workload = "matmul_bf16";
    options.shape = "64x64x64";
    options.target = "t4";
    tune_problem *problem;
    assert_status(tune_problem_open(&problem, &options), TUNE_OK);
    return problem;
}

static void remember_trials(void *trials, const tune_progress *progress) {
    if (progress->phase == TUNE_PHASE_ESTIMATING)
        *(int64_t *)trials = progress->done;
}

static bool after_ten_trials(void *trials) {
    return *(int64_t *)trials >= 10;
}

static void test_a_search_is_cancelled_continued_and_looked_up(void **state) {
    tune_problem *problem = open_problem();
    tune_context *context;
    assert_status(tune_context_open(&context, NULL), TUNE_OK);
    int64_t trials = 0;
    tune_search_options options = TUNE_SEARCH_INIT;
    options.trials = 30;
    options.progress = remember_trials;
    options.cancelled = after_ten_trials;
    options.user = &trials;
    const tune_summary *summary;
    assert_status(tune_search(&summary, context, problem, &options), TUNE_ERR_INTERRUPTED);
    assert_int_equal(summary->trials, 10);
    const tune_record *best;
    assert_status(tune_best(&best, context, problem), TUNE_ERR_NOT_FOUND);
    assert_null(best);

    options.cancelled = NULL;
    assert_status(tune_search(&summary, context, problem, &options), TUNE_OK);
    assert_int_equal(summary->earlier_trials, 10);
    assert_int_equal(trials, 30);
    const char *winner = arena_strdup(*state, summary->best->schedule);
    assert_status(tune_best(&best, context, problem), TUNE_OK);
    assert_string_equal(best->schedule, winner);
    tune_context_close(context);
    tune_problem_close(problem);
}

static void test_bad_options_are_refused(void **state) {
    (void)state;
    tune_problem *problem;
    assert_status(tune_problem_open(&problem, NULL), TUNE_ERR_ARGUMENT);
    assert_null(problem);
    assert_contains(tune_last_error(), "needs a workload");

    tune_context *context;
    const size_t sizes[] = {0, sizeof(tune_context_options) + 8};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_status(tune_context_open(&context, &(tune_context_options){sizes[i]}),
                      TUNE_ERR_ARGUMENT);
        assert_null(context);
    }
    tune_context_close(NULL);
    tune_problem_close(NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(test_a_search_is_cancelled_continued_and_looked_up),
        ARENA_TEST(test_bad_options_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
