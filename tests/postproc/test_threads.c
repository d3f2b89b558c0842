// What the threads of a block do together: reductions, and stages in shared memory.
#include "tests/postproc/fixture.h"

// Three reductions in a row, in a serial loop. All values are below zero for the maximum and above
// it for the minimum, so a lane that holds zero in place of the identity shows.
static const char three_reductions[] =
    "size N = 1\ninput X[2, N]: f32\n"
    "let total[i < 2] = sum(k < N, X[i, k])\n"
    "let top[i < 2] = max_over(k < N, -1 - abs(X[i, k] + f32(k)))\n"
    "let bottom[i < 2] = min_over(k < N, 1 + abs(X[i, k] - f32(k % 37)))\n"
    "output Y[i < 2, j < N] = select(j % 3 == 0, total[i], select(j % 3 == 1, top[i], "
    "bottom[i]))\n";

static Experiment reduced_across(Arena *arena, int threads, int length) {
    const char *schedule =
        "jo, jt = split(Y.j, T)\nbind(jt, threadIdx.x)\n"
        "compute_at(total, Y.i)\no, t = split(total.k, T)\nbind(t, threadIdx.x)\n"
        "compute_at(top, Y.i)\no, t = split(top.k, T)\nbind(t, threadIdx.x)\n"
        "compute_at(bottom, Y.i)\no, t = split(bottom.k, T)\nbind(t, threadIdx.x)";
    return (Experiment){three_reductions, arena_printf(arena, "N=%d", length), NULL,
                        EDITED(arena, schedule, "T", arena_printf(arena, "%d", threads))};
}

static void test_every_thread_gets_the_sum_the_maximum_and_the_minimum(void **state) {
    for (int threads = 2, idle = 0; threads <= 1024; threads *= 2, idle = !idle) {
        int length = idle ? threads - 1 : 2 * threads + 1;
        const Outcome *outcome = expect_right(*state, reduced_across(*state, threads, length));
        assert_int_equal(outcome->report.outputs_compared, 2 * length);
        assert_contains(outcome->image.ptx, "shfl.sync.bfly");
        assert_int_equal(last_kernel(outcome)->launch.shared_bytes > 0, threads > 32);
    }
}

static void test_other_widths_are_rejected(void **state) {
    static const int widths[] = {3, 24, 48, 96, 1000};
    for (size_t i = 0; i < COUNT_OF(widths); i++)
        expect_rejected(*state, reduced_across(*state, widths[i], 2000), "combine_threads",
                        arena_printf(*state, "across %d threads", widths[i]));
    Experiment three_rows = reduced_across(*state, 16, 100);
    three_rows.workload = EDITED(*state, three_reductions, "i < 2", "i < 3", "X[2,", "X[3,");
    three_rows.schedule = arena_printf(*state, "%s\nbind(Y.i, threadIdx.y)", three_rows.schedule);
    expect_rejected(*state, three_rows, "combine_threads", "the block has 48 threads");
    expect_rejected(*state, reduced_across(*state, 2048, 2000), "verify_launch", "2048 threads");
}

static const char *without_barriers(Arena *arena, const char *source) {
    return harness_replace(arena, source, "__syncthreads();", "");
}

static void test_reductions_would_race_without_their_barriers(void **state) {
    Experiment experiment = reduced_across(*state, 64, 64);
    experiment.edit = without_barriers;
    Outcome outcome;
    assert_int_equal(harness_check(&outcome, *state, &experiment), TUNE_ERR_DEVICE);
}

static void test_a_reduction_may_cross_any_digits_of_the_thread_index(void **state) {
    static const char columns[] = "input X[70, 20]: i32\noutput Y[j < 20] = sum(k < 70, X[k, j])\n";
    static const char *const schedules[] = {
        "jo, jt = split(Y.j, 8)\nbind(jt, threadIdx.x)\nko, kt = split(Y.k, 16)\n"
        "bind(kt, threadIdx.y)",
        "jo, jt = split(Y.j, 2)\nbind(jt, warpgroup)\nko, kw, kt = split(Y.k, 4, 8)\n"
        "bind(kw, warp)\nbind(kt, threadIdx.x)",
    };
    for (size_t i = 0; i < COUNT_OF(schedules); i++)
        expect_right(*state, (Experiment){columns, NULL, NULL, schedules[i]});
}

static void test_every_layout_of_a_cache_gives_the_same_product(void **state) {
    static const char *const layouts[] = {
        "layout(As, 1, 0)\npad(As, 2)\nlayout(Bs, f32)",
        "layout(As, panels, 12)\nlayout(Bs, 1, 0)\nswizzle(Bs, 32)"};
    const char *threads =
        EDITED(*state, example_schedule(*state, "matmul-threads"), "16, 4)", "8, 2)");
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        expect_right(*state, (Experiment){"matmul_bf16", "20x24x40", NULL,
                                          arena_printf(*state, "%s%s", threads, layouts[i])});
}

static void test_joined_reductions_load_their_common_operand_once(void **state) {
    static const char schedule[] =
        "bind(Y.i, blockIdx.x)\nbind(Y.j, threadIdx.x)\ncompute_at(gate, Y.j)\n"
        "go, gi = split(gate.k, 32)\nuo, ui = split(up.k, 32)\ncompute_with(up, go)\n"
        "S = cache_read(gate, up, X, shared)\ncompute_at(S, go)\npipeline(go, 2)\n";
    const Outcome *outcome =
        expect_right(*state, (Experiment){"gated_mlp_bf16", "1x32x96", NULL, schedule});
    assert_int_equal(outcome->report.counters.global_bytes_read, (1 + 32 + 32) * 96 * 2);
}

static void test_one_cache_serves_consumers_that_read_different_parts(void **state) {
    static const char workload[] = "input X[4, 100]: f32\n"
                                   "let top[i < 4] = max_over(k < 40, X[i, k + 60])\n"
                                   "output Y[i < 4, j < 50] = X[i, 53 - j] - top[i]\n";
    static const char schedule[] = "bind(Y.i, blockIdx.x)\nbind(Y.j, threadIdx.x)\n"
                                   "compute_at(top, Y.i)\nS = cache_read(top, Y, X, shared)\n"
                                   "compute_at(S, Y.i)\n";
    const Outcome *outcome = expect_right(*state, (Experiment){workload, NULL, NULL, schedule});
    assert_int_equal(buffer_elements(last_kernel(outcome)->shared.items[0].buffer), 100 - 4);
}

// The compiler reads the last three floats with a load of four.
static void test_a_cache_may_end_inside_a_vector(void **state) {
    static const char workload[] = "input X[4, 39]: f32\noutput Y[i < 4] = sum(k < 39, X[i, k])\n";
    static const char schedule[] = "bind(Y.i, blockIdx.x)\nS = cache_read(Y, X, shared)\n"
                                   "compute_at(S, Y.i)\nbind(S.1, threadIdx.x)\n";
    expect_right(*state, (Experiment){workload, NULL, NULL, schedule});
}

static void test_the_epilogue_reuses_the_memory_of_the_operands(void **state) {
    const char *schedule =
        arena_printf(*state, "%sCs = cache_write(C, shared)\ncompute_at(Cs, w)\npersist(tile)\n",
                     fixture_mma(*state));
    const Outcome *outcome =
        expect_right(*state, (Experiment){"matmul_bf16", "70x72x264", NULL, schedule});
    // Three slots of a 32 x 64 and a 64 x 32 tile, and nothing more.
    assert_int_equal(last_kernel(outcome)->launch.shared_bytes, 3 * 2 * 32 * 64 * 2);
}

static void test_memory_that_a_producer_fills_ahead_is_not_reused(void **state) {
    Experiment experiment = {"matmul_bf16", NULL, "h100", example_schedule(*state, "matmul-wgmma")};
    assert_in_range(last_kernel(expect_lowered(*state, experiment))->launch.shared_bytes,
                    (3 * 48 + 64) * 1024, (3 * 48 + 64) * 1024 + 128);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(test_every_thread_gets_the_sum_the_maximum_and_the_minimum),
        ARENA_TEST(test_other_widths_are_rejected),
        ARENA_TEST(test_reductions_would_race_without_their_barriers),
        ARENA_TEST(test_a_reduction_may_cross_any_digits_of_the_thread_index),
        ARENA_TEST(test_every_layout_of_a_cache_gives_the_same_product),
        ARENA_TEST(test_joined_reductions_load_their_common_operand_once),
        ARENA_TEST(test_one_cache_serves_consumers_that_read_different_parts),
        ARENA_TEST(test_a_cache_may_end_inside_a_vector),
        ARENA_TEST(test_the_epilogue_reuses_the_memory_of_the_operands),
        ARENA_TEST(test_memory_that_a_producer_fills_ahead_is_not_reused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
