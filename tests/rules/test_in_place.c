// An output may overwrite an input, whichever kind of kernel the rules choose.
#include "tests/rules/winner.h"

static void test_a_winner_may_overwrite_its_input(void **state) {
    static const struct {
        const char *shape, *target, *kind; // The last is a part of the schedule.
    } cases[] = {
        {"70x72x40", "t4", "threadIdx"},   {"M=70,N=72,K=64,LDC=80", "a100", "mma."},
        {"200x136x512", "h100", "wgmma."}, {"16x24x8192", "a100", "rfactor"},
        {"1x40x256", "h100", "threadIdx"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Outcome outcome;
        Winner winner =
            check_winner(&outcome, *state,
                         (Experiment){"gemm_bf16", cases[i].shape, cases[i].target,
                                      .check = {.in_place_output = "C", .in_place_input = "C0"}});
        assert_contains(winner.schedule, cases[i].kind);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {ARENA_TEST(test_a_winner_may_overwrite_its_input)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
