#include "base/text.h"
#include "tests/schedule/fixture.h"

static Schedule *parsed(Arena *arena, const char *text) {
    Schedule *sched = fixture_schedule(arena, NULL);
    assert_ok(sched_parse(sched, text, "s"));
    return sched;
}

static void test_the_written_text_builds_the_same_program(void **state) {
    static const char *const examples[] = {"matmul-threads", "matmul-mma", "matmul-wgmma",
                                           "matmul-split-k", "matmul-strided-async"};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        const Schedule *first = parsed(*state, example_schedule(*state, examples[i]));
        const Schedule *again = parsed(*state, sched_text(first));
        assert_string_equal(sched_text(again), sched_text(first));
        assert_contains(fixture_ir(*state, first), "blockIdx.x");
        assert_string_equal(fixture_ir(*state, again), fixture_ir(*state, first));
    }
}

static void test_files_read_the_same_however_they_were_saved(void **state) {
    static const char clean[] = "a, b = split(C.i, 8)\nbind(a, blockIdx.x)\n";
    static const char *const saved[] = {
        "a, b = split(C.i, 8)\r\nbind(a, blockIdx.x)\r\n",
        "\xEF\xBB\xBF# r\xC3\xA9sum\xC3\xA9\r\na, b = split(C.i, 8)\r\nbind(a, blockIdx.x)",
        "\n\n\ta,b=split( C.i ,\t8 )   # rows\n \n bind(a,\n    blockIdx.x)  \n\n",
    };
    for (size_t i = 0; i < COUNT_OF(saved); i++)
        assert_string_equal(sched_text(parsed(*state, saved[i])), clean);
    assert_string_equal(sched_text(parsed(*state, "# nothing\n")), "");
}

static void test_errors_give_the_place_the_cause_and_the_nearest_name(void **state) {
    static const struct {
        const char *text, *place, *part;
    } cases[] = {
        {"\n  vectorise(C.j)", "s:2:3: ", "'vectorize'"},
        {"decompose_reduction(acc)", "s:1:1: ", "tune list primitives"},
        {"unroll(C.i)\r\nunroll(ac.k)", "s:2:8: ", "'acc.k'"},
        {"unroll(nothing_like_it)", "s:1:8: ", "named like C.i"},
        {"compute_at(accc, C.i)", "s:1:12: ", "'acc'"},
        {"bind(C.i, threadidx.x)", "s:1:", "'threadIdx.x'"},
        {"S = cache_read(acc, A, global)", "s:1:", "'shared' or 'local'"},
        {"specialize(acc.k, pingpong)", "s:1:", "'alternate'"},
        {"S = cache_read(acc, A, local)\nlayout(S, f16)", "s:2:", "'f32'"},
        {"a, b = split(C.i, C.j)", "s:1:19: ", "whole number"},
        {"a, b = split(C.i, 2.5)", "s:1:19: ", "whole number"},
        {"a, b = split(C.i, 99999999999999999999)", "s:1:19: ", "64 bits"},
        {"unroll(4)", "s:1:8: ", "expected a name"},
        {"a, b = split(C.i, 2, 4)", "s:1:8: ", "3 results, not 2"},
        {"a = unroll(C.i)", "s:1:5: ", "0 results, not 1"},
        {"a, a = split(C.i, 2)", "s:1:4: ", "names two results"},
        {"C.a, b = split(C.i, 2)", "s:1:1: ", "dot"},
        {"bind(C.i)", "s:1:1: ", "write bind(loop, blockIdx.x)"},
        {"reorder()", "s:1:1: ", "0 arguments"},
        {"unroll C.i", "s:1:8: ", "'('"},
        {"unroll(C.i) unroll(C.j)", "s:1:13: ", "end of the line"},
        {"unroll(C.i", "s:1:", "("},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        tune_status status = sched_parse(fixture_schedule(*state, NULL), cases[i].text, "s");
        if (status != TUNE_ERR_PARSE ||
            strstr(error_message(), cases[i].place) != error_message() ||
            !strstr(error_message(), cases[i].part))
            FAIL("%s: status %d, %s", cases[i].text, status, error_message());
    }
}

// Applies `step`, with each N as a number that counts up, until it is refused.
static int steps_accepted(Arena *arena, const char *step) {
    Schedule *sched = parsed(arena, "");
    for (int count = 0; count < 10000; count++) {
        const char *number = arena_printf(arena, "%d", count);
        if (sched_parse(sched, EDITED(arena, step, "N", number), "s") != TUNE_OK)
            return count;
    }
    FAIL("%s has no limit", step);
}

static void test_steps_stages_loops_and_arguments_are_limited(void **state) {
    assert_int_equal(steps_accepted(*state, "unroll(C.i) # N"), 4096);
    assert_contains(error_message(), "at most 4096 steps");
    assert_int_equal(steps_accepted(*state, "copyN = cache_write(C, local)"), 512 - 2);
    assert_contains(error_message(), "512 stages");

    Schedule *sched = parsed(*state, "a, b = split(C.i, 1)");
    for (int loops = 3; loops < 64; loops++)
        assert_ok(sched_parse(sched, "a, b = split(a, 1)", "s"));
    assert_fails(sched_parse(sched, "a, b = split(a, 1)", "s"), TUNE_ERR_SCHEDULE, "64 loops");
    assert_fails(
        sched_parse(sched, "reorder(a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a)", "s"),
        TUNE_ERR_PARSE, "at most 16 arguments");
}

static void test_inlining_cannot_double_a_body_without_end(void **state) {
    Text workload = {.arena = *state}, steps = {.arena = *state};
    text_append(&workload, "input t0[8]: f32\n");
    for (int i = 1; i <= 40; i++) {
        text_printf(&workload, "let t%d[i < 8] = t%d[i] + t%d[7 - i]\n", i, i - 1, i - 1);
        text_printf(&steps, "inline(t%d)\n", i);
    }
    text_append(&workload, "output Y[i < 8] = t40[i]\n");
    Schedule *sched = fixture_schedule(*state, text_string(&workload));
    assert_fails(sched_parse(sched, text_string(&steps), "s"), TUNE_ERR_SCHEDULE, "use compute_at");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(test_the_written_text_builds_the_same_program),
        ARENA_TEST(test_files_read_the_same_however_they_were_saved),
        ARENA_TEST(test_errors_give_the_place_the_cause_and_the_nearest_name),
        ARENA_TEST(test_steps_stages_loops_and_arguments_are_limited),
        ARENA_TEST(test_inlining_cannot_double_a_body_without_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
