#include "tests/emulator/fixture.h"

static void test_bank_conflicts(void **state) {
    static const struct {
        int pitch_bytes;
        const char *access;
        uint64_t needed, extra;
    } rows[] = {
        {4, "st.shared.b32 [%r0], 0", 1, 0},
        {0, "st.shared.b32 [%r0], 0", 1, 0}, // One word is broadcast.
        {1, "st.shared.b8 [%r0], 0", 1, 0},
        {8, "st.shared.b32 [%r0], 0", 1, 1},
        {128, "st.shared.b32 [%r0], 0", 1, 31},
        {132, "st.shared.b32 [%r0], 0", 1, 0},
        {8, "st.shared.b64 [%r0], 0", 2, 0},
        {16, "st.shared.v4.b32 [%r0], {0, 0, 0, 0}", 4, 0},
        {64, "cp.async.cg.shared.global [%r0], [%data], 16", 4, 12},
        {128, "stmatrix.sync.aligned.m8n8.x2.shared.b16 [%r0], {0, 0}", 2, 14},
        {144, "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%r0], {0, 0, 0, 0}", 4, 0},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *body = arena_printf(*state, "mad.lo.u32 %%r0, %%t, %d, %%smem; %s;",
                                        rows[i].pitch_bytes, rows[i].access);
        EmulatorWavefronts got =
            run_clean(*state, (Snippet){body, .shared_bytes = 8192}).counters.shared;
        if (got.needed != rows[i].needed || got.extra != rows[i].extra)
            FAIL("%s: %d needed and %d extra", body, (int)got.needed, (int)got.extra);
    }
}

static void test_the_main_loop_is_the_barrier_loop_around_the_products(void **state) {
    // Two tiles of three steps, each with an inner loop of two products, and then an epilogue.
    Snippet kernel = {
        "mad.lo.u32 %r0, %t, 8, %smem; mad.lo.u32 %r1, %t, 128, %smem; mov.u32 %r2, 2;"
        "tile: mov.u32 %r3, 3;"
        "step: st.shared.b32 [%r0], 0; bar.sync 0; mov.u32 %r4, 2;"
        "inner: mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%r8, %r9, %r10, %r11},"
        " {0, 0}, {0}, {0, 0, 0, 0};"
        "sub.u32 %r4, %r4, 1; setp.ne.u32 %p0, %r4, 0; @%p0 bra inner;"
        "sub.u32 %r3, %r3, 1; setp.ne.u32 %p0, %r3, 0; @%p0 bra step;"
        "mov.u32 %r5, 50; epilogue: st.shared.b32 [%r1+4], 0;"
        "sub.u32 %r5, %r5, 1; setp.ne.u32 %p0, %r5, 0; @%p0 bra epilogue;"
        "sub.u32 %r2, %r2, 1; setp.ne.u32 %p0, %r2, 0; @%p0 bra tile;"};
    EmulatorCounters counters = run_clean(*state, kernel).counters;
    assert_int_equal(counters.matrix_instructions, 12);
    assert_int_equal(counters.main_loop_shared.needed, 6);
    assert_int_equal(counters.main_loop_shared.extra, 6);
    assert_int_equal(counters.shared.extra, 6 + 100 * 31);
}

static void test_global_traffic(void **state) {
    Snippet kernel = {"ld.global.nc.v4.b32 {%r0, %r1, %r2, %r3}, [%data];"
                      "@%first ld.global.b8 %r0, [%data]; st.global.b16 [%own+64], %r0;",
                      .threads = 40, .blocks = 3};
    EmulatorCounters counters = run_clean(*state, kernel).counters;
    assert_int_equal(counters.launches, 1);
    assert_int_equal(counters.blocks, 3);
    assert_int_equal(counters.global_bytes_read, 3 * (40 * 16 + 1));
    assert_int_equal(counters.global_bytes_written, 3 * 40 * 2);
    assert_memory_equal(counters.global_reads, ((uint64_t[]){3, 0, 0, 0, 120, 0}),
                        sizeof counters.global_reads);
    assert_int_equal(counters.global_writes[1], 120);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(test_bank_conflicts),
        ARENA_TEST(test_the_main_loop_is_the_barrier_loop_around_the_products),
        ARENA_TEST(test_global_traffic),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
