#include "base/text.h"
#include "codegen/cuda.h"
#include "ir/print.h"
#include "tests/harness/expect.h"

// Each name is an input, and the outer loop of a split.
static void check_names(Arena *arena, const char *const *names, size_t count) {
    Text inputs = {.arena = arena}, terms = {.arena = arena}, schedule = {.arena = arena};
    text_append(&schedule, "rest, t = split(Y.i, 32)\nbind(t, threadIdx.x)\n");
    for (size_t i = 0; i < count; i++) {
        text_printf(&inputs, "input %s[64]: bf16\n", names[i]);
        text_printf(&terms, " + f32(%s[(i + %zu) %% 64])", names[i], i);
        if (i < 4)
            text_printf(&schedule, "rest, %s = split(rest, 2)\n", names[i]);
    }
    text_printf(&schedule, "auto = cache_read(Y, %s, shared)\ncompute_at(auto, t)\n", names[0]);
    const char *workload = arena_printf(arena, "%soutput Y[i < 64] = bf16(max(0, tanh(1%s)))\n",
                                        text_string(&inputs), text_string(&terms));
    expect_right(arena, (Experiment){workload, NULL, NULL, text_string(&schedule)});
}

static void test_names_may_be_keywords_and_macros(void **state) {
    static const char *const names[] = {"int",
                                        "for",
                                        "class",
                                        "NULL",
                                        "float",
                                        "this",
                                        "asm",
                                        "assert",
                                        "linux",
                                        "_",
                                        "va_arg",
                                        "offsetof",
                                        "_Pragma",
                                        "NAN",
                                        "__CUDA_ARCH__",
                                        "__device__",
                                        "the_NULL",
                                        "CUDART_VERSION",
                                        "cudaStreamLegacy",
                                        "__int128",
                                        "typeof",
                                        "int2"};
    check_names(*state, names, COUNT_OF(names));
}

static void test_names_may_be_those_of_the_generated_code(void **state) {
    static const char *const names[] = {
        "threadIdx", "shared_memory", "f32_from_bf16", "thread", "compute_Y", "bf16_from_f32",
        "tanhf",     "fmaxf",         "__syncthreads", "pass",   "Y_i",       "blockIdx"};
    check_names(*state, names, COUNT_OF(names));
}

static void test_long_names_keep_their_kernels_apart(void **state) {
    static const char workload[] =
        "input X[8]: f32\n"
        "output a_name_of_more_than_thirty_two_letters_1[i < 8] = X[i] + 1\n"
        "output a_name_of_more_than_thirty_two_letters_2[i < 8] = X[i] + 2\n"
        "output a_name_of_more_than_thirty_two_letters_3[i < 8] = X[i] + 3\n";
    assert_int_equal(expect_right(*state, (Experiment){workload})->image.kernels.count, 3);
}

// C rounds quotients toward zero, and has its own order of operators.
static void test_indices_mean_what_they_do_in_the_workload(void **state) {
    static const char *const indices[] = {
        "(i - 20) / 7 * 100 + (i - 20) % 7",
        "(i - 20) / 8 * 100 + (i - 20) % 8",
        "(5 - i * i) / (i + 1) - (i & 5 | 2) * (i >> 1) - (3 - (i << 2))",
        "min(i * 3000000000, 50000000000) / 1000003 + (i * i * 7654321 - 9) % 1000",
    };
    Text workload = {.arena = *state};
    for (size_t i = 0; i < COUNT_OF(indices); i++)
        text_printf(&workload, "output Y%zu[i < 40] = i32(%s)\n", i, indices[i]);
    expect_right(*state, (Experiment){text_string(&workload)});
}

static const char *with_narrow_offsets(Arena *arena, const char *source) {
    return harness_replace(arena, source, "(long long)", "");
}

static void test_offsets_have_64_bits_only_where_they_need_them(void **state) {
    Experiment experiment = {"size M = 70000, N = 70000\ninput X[M, N]: u8\n"
                             "output Y[i < M, j < N] = X[M - 1 - i, j]\n",
                             NULL, NULL,
                             "jo, jt = split(Y.j, 128)\nb = fuse(Y.i, jo)\nbind(b, blockIdx.x)\n"
                             "bind(jt, threadIdx.x)"};
    expect_right(*state, experiment);
    experiment.edit = with_narrow_offsets;
    Outcome narrow;
    assert_int_equal(harness_check(&narrow, *state, &experiment), TUNE_ERR_DEVICE);
    experiment.shape = "30000x30000";
    assert_null(strstr(expect_lowered(*state, experiment)->source, "long long"));
}

static bool is_kept_a_loop(Arena *arena, const char *source, const char *counter) {
    static const char pragma[] = "#pragma unroll 1\n";
    const char *loop = arena_printf(arena, "for (int %s = ", counter);
    assert_contains(source, loop);
    const char *line = strstr(source, loop);
    while (line[-1] == ' ')
        line--;
    return strncmp(line - strlen(pragma), pragma, strlen(pragma)) == 0;
}

// NVRTC would unroll all of either nest, which is four times the limit on statements.
static void test_a_nest_of_short_loops_is_not_left_to_the_compiler(void **state) {
    static const struct {
        const char *schedule, *kept, *free;
    } rows[] = {{"a, b, c, d, e = split(Y.k, 8, 8, 8, 8)", "b", "c"},
                {"a, b, c = split(Y.k, 2048, 16)\nunroll(b)", "c", NULL}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Experiment experiment = {
            "input X[4]: f32\noutput Y[i < 4] = sum(k < 32768, X[i] * f32(k % 7))",
            .schedule = rows[i].schedule};
        Outcome built;
        assert_ok(harness_lower(&built, *state, &experiment, NULL));
        const char *source = codegen_cuda(*state, &built.program, &built.target);
        assert_true(is_kept_a_loop(*state, source, rows[i].kept));
        assert_false(rows[i].free && is_kept_a_loop(*state, source, rows[i].free));
    }
}

static void test_the_text_of_a_small_kernel(void **state) {
    Experiment experiment = {SOURCE_DIR "/examples/rms-norm.workload", "8x1000", "a100",
                             example_schedule(*state, "rms-norm")};
    Outcome built;
    assert_ok(harness_schedule(&built, *state, &experiment));
    assert_golden(*state, "rms-norm.ir", ir_print_program(*state, &built.program));
    assert_golden(*state, "rms-norm.cu", expect_right(*state, experiment)->source);
}

static void test_the_text_of_a_specialized_kernel(void **state) {
    Experiment experiment = {"matmul_bf16", NULL, "h100", example_schedule(*state, "matmul-wgmma")};
    assert_golden(*state, "matmul-wgmma.ir",
                  ir_print_program(*state, &expect_lowered(*state, experiment)->program));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(test_names_may_be_keywords_and_macros),
        ARENA_TEST(test_names_may_be_those_of_the_generated_code),
        ARENA_TEST(test_long_names_keep_their_kernels_apart),
        ARENA_TEST(test_indices_mean_what_they_do_in_the_workload),
        ARENA_TEST(test_offsets_have_64_bits_only_where_they_need_them),
        ARENA_TEST(test_a_nest_of_short_loops_is_not_left_to_the_compiler),
        ARENA_TEST(test_the_text_of_a_small_kernel),
        ARENA_TEST(test_the_text_of_a_specialized_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
