#include "tests/support/test.h"

#include "target/intrinsics.h"

static void test_modifiers_follow_each_type_s_rules(void **state) {
    static const struct {
        const char *spelling;
        Type type;
        int lanes;
        const char *refusal;
    } cases[] = {
        {"add.rz.ftz.sat", TYPE_F32, 1, NULL},
        {"mul.ftz.rp", TYPE_F32, 2, NULL},
        {"sub.rm", TYPE_F64, 1, NULL},
        {"max.NaN.ftz", TYPE_F32, 1, NULL},
        {"add.rn.sat", TYPE_F32, 2, "add of (f32x2, f32x2) refuses '.sat'"},
        {"mul.rn.ftz", TYPE_F64, 1, "refuses '.ftz'"},
        {"mul.sat", TYPE_F64, 1, "refuses '.sat'"},
        {"max.rn", TYPE_F32, 1, "it takes ftz NaN"},
        {"add.ftz.ftz", TYPE_F32, 1, "cannot follow"},
        {"add", TYPE_U32, 1, "not (u32, u32)"},
        {"nibble", TYPE_U8, 1, "unknown function"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Callee *callee;
        tune_status status =
            intrinsic_resolve(&callee, *state, cases[i].spelling,
                              (Type[]){cases[i].type, cases[i].type}, 2, cases[i].lanes);
        if (cases[i].refusal)
            assert_fails(status, TUNE_ERR_PARSE, cases[i].refusal);
        else
            assert_ok(status);
    }
}

static void test_every_row_is_printed_one_way_and_is_used_by_some_target(void **state) {
    const Intrinsic *row;
    for (size_t i = 0; (row = intrinsic_at(i)); i++) {
        IntrinsicInfo info = intrinsic_describe(*state, row);
        bool used = false;
        Target target;
        for (size_t t = 0; target_at(&target, t); t++)
            used |= intrinsic_find(&row->signature, row->modifiers, &target) == row;
        if (!used || !row->function + !row->c + !row->ptx != 2)
            FAIL("%s: %s", info.name, info.types);
        assert_int_equal(info.elsewhere[0] != '\0', row->first_sm != 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(test_modifiers_follow_each_type_s_rules),
        ARENA_TEST(test_every_row_is_printed_one_way_and_is_used_by_some_target),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
