// Launches on the cpu, with the host's own memory.
#include "tests/support/test.h"

enum { ROWS = 50, COLUMNS = 21 };

static void test_a_launch_returns_with_its_result(void **state) {
    (void)state;
    tune_problem_options problem_options = TUNE_PROBLEM_INIT;
    problem_options.source = "size M = 4\ninput X[M, 21]: f32\ninput scale: f32\n"
                             "let total[i < M] = sum(k < 21, X[i, k])\n"
                             "output Y[i < M] = total[M - 1 - i] * scale\n";
    problem_options.target = "cpu";
    problem_options.dynamic = "M";
    problem_options.threads = 3;
    tune_problem *problem;
    tune_context *context;
    tune_kernel *kernel;
    tune_launcher *launcher;
    assert_int_equal(tune_problem_open(&problem, &problem_options), TUNE_OK);
    assert_int_equal(tune_context_open(&context, NULL), TUNE_OK);
    assert_int_equal(
        tune_kernel_open(&kernel, context, problem, "parallel(total.i)\nparallel(Y.i)"), TUNE_OK);
    assert_int_equal(tune_launcher_open(&launcher, kernel), TUNE_OK);

    _Alignas(TUNE_ALIGNMENT) float x[ROWS][COLUMNS], y[ROWS];
    for (int i = 0; i < ROWS; i++)
        for (int k = 0; k < COLUMNS; k++)
            x[i][k] = (float)(i + k);
    tune_launch_options options = TUNE_LAUNCH_INIT;
    options.arguments = (const void *[]){x, &(float){2}, y};
    options.argument_count = 3;
    options.sizes = &(int64_t){ROWS};
    assert_int_equal(tune_launch(launcher, &options), TUNE_OK);
    for (int i = 0; i < ROWS; i++)
        assert_int_equal((int)y[i], 2 * COLUMNS * (ROWS - 1 - i) + COLUMNS * (COLUMNS - 1));
    tune_launcher_close(launcher);
    tune_kernel_close(kernel);
    tune_context_close(context);
    tune_problem_close(problem);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_a_launch_returns_with_its_result)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
