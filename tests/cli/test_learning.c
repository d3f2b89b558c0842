// Real measurements, which only the cpu can give here, from a search to bench/spaces.
#include "tests/cli/program.h"

#define PROBLEM "--workload matmul_bf16 --shape 16x32x16 --target cpu "

static void test_measured_trials_are_saved_as_a_table_that_the_bench_reads(void **state) {
    Arena *arena = *state;
    Printed doctor = program_run(arena, 0, "doctor --json");
    bool learns = strcmp(printed_member(arena, doctor, "xgboost.ok"), "true") == 0;
    Printed search = program_run(arena, 0, PROBLEM "--trials 3 --json");
    assert_string_equal(printed_member(arena, search, "cost_model"),
                        learns ? "learned" : "analytic");

    Printed table = program_run(arena, 0, "export --table " PROBLEM);
    assert_contains(table.out, ",time_ms\n");
    assert_contains(table.err, "3 trials measured");
    scratch_write("run.csv", table.out);
    assert_int_equal(system("'" BUILD_DIR "/bench/spaces' --json run.csv >out"), 0);
    json_t *medians = json_load_file("out", 0, NULL);
    assert_in_range(json_integer_value(json_object_get(medians, "run.csv")), 1, 3);
    json_decref(medians);

    program_run(arena, 1, "export --table --workload matmul_bf16");
    assert_contains(program_run(arena, 2, "export --table").err, "one problem");
    assert_contains(program_run(arena, 2, "export " PROBLEM).err, "only --table");
}

static void test_without_xgboost_a_search_uses_the_analytic_model_and_says_so(void **state) {
    Arena *arena = *state;
    scratch_write("libxgboost.so.0", "not a library");
    scratch_write("libxgboost.so", "not a library");
    const char *path = getenv("LD_LIBRARY_PATH");
    setenv("LD_LIBRARY_PATH", arena_printf(arena, ".:%s", path ? path : ""), 1);
    Printed search = program_run(arena, 0, PROBLEM "--trials 1 --json");
    assert_string_equal(printed_member(arena, search, "cost_model"), "analytic");
    assert_contains(printed_member(arena, search, "why_not_learned"), "XGBoost");
    assert_contains(search.err, "analytic only");
    assert_contains(program_run(arena, 0, "doctor").out, "missing  xgboost");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_measured_trials_are_saved_as_a_table_that_the_bench_reads),
        SCRATCH_TEST(test_without_xgboost_a_search_uses_the_analytic_model_and_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
