// The rules on memory, barriers and cp.async: each has a correct kernel, and edits that break it.
#include "tests/emulator/fixture.h"

static void test_accesses_stay_in_bounds_and_aligned(void **state) {
    Snippet kernel = {".local .align 4 .b8 frame[8];\n"
                      "ld.global.v4.b32 {%r0, %r1, %r2, %r3}, [%data+131056];\n"
                      "st.shared.b32 [%word+3968], %t;\n"
                      "st.local.b32 [frame+4], %t;\n"
                      "cvt.u64.u32 %d0, %word; cvta.shared.u64 %d0, %d0; st.b32 [%d0], %t;\n"};
    static const Breakage edits[] = {
        {"131056", "131072",
         "PTX line 2 (ld.global.v4.b32), block (0,0,0) thread (0,0,0): global access out of "
         "bounds: "
         "16 bytes at offset 131072 of an allocation of 131072 bytes"},
        {"+131056", "+-16", "at offset -16 of"},
        {"%data+131056", "0", "in no allocation"},
        {"131056", "8", "misaligned address"},
        {"3968", "3972",
         "line 3 (st.shared.b32), block (0,0,0) thread (31,0,0): shared access out of"},
        {"%word+3968", "%t", "shared access out of bounds"},
        {"3968", "2", "misaligned address"},
        {"frame+4", "frame+8", "local access out of bounds"},
        {"st.b32 [%d0]", "st.b32 [%d0+4096]", "shared access out of bounds"},
        {"st.b32 [%d0]", "st.b32 [%map]", "read-only"},
    };
    assert_breakages(*state, kernel, edits, COUNT_OF(edits));
}

static void test_warps_need_a_barrier_between_their_accesses(void **state) {
    Snippet kernel = {"xor.b32 %r0, %word, 128;\n"
                      "st.shared.b32 [%word], 0; bar.sync 1; st.shared.b32 [%word], %t;\n"
                      "bar.sync 2;\n"
                      "ld.shared.b32 %r1, [%r0];\n"
                      "bar.sync 3;\n"
                      "st.shared.b16 [%word+2], %t;\n"
                      "st.shared.b32 [%smem+512], 7;\n"
                      "st.global.b32 [%own], %r1;\n",
                      .threads = 64};
    static const Breakage edits[] = {
        {"bar.sync 2;", "", "in a race with"},
        {"bar.sync 3;", "", "in a race with"},
        {"bar.sync 3;", "bar.warp.sync -1;", "in a race with"},
        {"[%r0]", "[%r0+1024]", "which nothing has written"},
        {"[%smem+512], 7", "[%smem+512], %t", "in a race with the write by PTX line 7"},
    };
    assert_breakages(*state, kernel, edits, COUNT_OF(edits));
    assert_int_equal(run_clean(*state, kernel).words[3], 35);
}

static void test_a_widened_load_reads_only_the_bytes_that_it_uses(void **state) {
    Snippet kernel = {"st.shared.b16 [%word], %t;\n"
                      ".pragma \"used_bytes_mask 3\"; ld.shared.b32 %r0, [%word];\n"
                      "ld.shared.b16 %h0, [%word];\n"};
    static const Breakage edits[] = {
        {"mask 3", "mask 0x7", "which nothing has written"},
        {"b16 %h0", "b32 %r1", "which nothing has written"},
    };
    assert_breakages(*state, kernel, edits, COUNT_OF(edits));
}

static void test_lanes_need_a_barrier_too(void **state) {
    Snippet kernel = {"st.shared.b8 [%word], %t; st.shared.b8 [%word+1], %t;\n"
                      "ld.shared.b16 %h0, [%word];\n"
                      "bar.warp.sync -1;\n"
                      "ld.shared.b8 %h0, [%smem+124];\n"
                      "bar.warp.sync 0xFFFFFFFF;\n"
                      "st.shared.b8 [%word], 0;\n"};
    static const Breakage edits[] = {
        {"bar.warp.sync -1;", "",
         "with the write by PTX line 1 (st.shared.b8), block (0,0,0) thread (31,"},
        {"bar.warp.sync 0xFFFFFFFF;", "", "in a race with the read by PTX line 4"},
        {"ld.shared.b16 %h0", "ld.shared.b32 %r0", "which nothing has written"},
    };
    assert_breakages(*state, kernel, edits, COUNT_OF(edits));
}

static void test_a_named_barrier_orders_only_its_own_warps(void **state) {
    Snippet kernel = {"shr.u32 %r0, %t, 5; setp.eq.u32 %p0, %r0, 0; setp.eq.u32 %p1, %r0, 1;\n"
                      "@%p0 st.shared.b32 [%word], %t;\n"
                      "@%p0 bar.arrive 1, 64;\n"
                      "@%p1 bar.sync 1, 64;\n"
                      "@%p1 ld.shared.b32 %r1, [%smem];\n"
                      "bar.sync 0;\n",
                      .threads = 96};
    static const Breakage edits[] = {
        {"@%p1 ld", "@!%p0 ld", "reads shared address"},
        {"@%p0 bar.arrive 1, 64;", "",
         "line 4 (bar.sync), block (0,0,0) thread (32,0,0) waits for barrier 1, where 1 of 2"},
        {"bar.arrive 1, 64", "bar.arrive 1, 96", "thread count differs"},
        {"bar.arrive 1, 64", "bar.arrive 1, 48", "not a multiple of 32"},
        {"bar.arrive 1, 64;", "bar.arrive 2, 64; @%p0 bar.arrive 2, 64;", "arrives a second time"},
        {"bar.sync 0;", "bar.sync 16;", "there is no barrier 16"},
        {"bar.sync 0;", "@%first bar.sync 0; bar.sync 0;", "which have diverged"},
    };
    assert_breakages(*state, kernel, edits, COUNT_OF(edits));
}

static void test_a_barrier_does_not_wait_for_exited_threads(void **state) {
    Outcome outcome = run_clean(*state, (Snippet){"st.shared.b32 [%word], %t;"
                                                  "setp.ge.u32 %p0, %t, 40; @%p0 ret; bar.sync 0;"
                                                  "ld.shared.b32 %r0, [%word+160];"
                                                  "st.global.b32 [%own], %r0;",
                                                  .threads = 100});
    assert_int_equal(outcome.words[39], 79);
}

static void test_a_copy_owns_its_destination_until_the_wait(void **state) {
    static const uint32_t data[64] = {[1] = 11, [33] = 0x22222222};
    Snippet kernel = {"cp.async.ca.shared.global [%word], [%own], 4;\n"
                      "cp.async.commit_group;\n"
                      "cp.async.ca.shared.global [%word+256], [%own], 4, 1;\n"
                      "cp.async.commit_group; // second\n"
                      "cp.async.wait_group 1;\n"
                      "bar.sync 0;\n"
                      "ld.shared.b32 %r0, [%smem+4];\n"
                      "cp.async.wait_group 0;\n"
                      "ld.shared.b32 %r1, [%word+256];\n"
                      "add.u32 %r0, %r0, %r1; st.global.b32 [%own+1024], %r0;\n",
                      "a100",
                      "sm_80",
                      .threads = 64,
                      .data = data,
                      .data_bytes = sizeof data};
    static const Breakage edits[] = {
        {"wait_group 1", "wait_group 2", "a copy still owns: no wait has covered PTX line 1"},
        {"cp.async.commit_group; // second", "", "a copy still owns"},
        {"cp.async.wait_group 0;", "", "a copy still owns: no wait has covered PTX line 3"},
        {"cp.async.wait_group 0;", "st.shared.b32 [%word+256], 0;", "writes shared address"},
        {"bar.sync 0;", "", "reads shared address 0x404"},
        {"cp.async.wait_group 1;\nbar.sync 0;", "bar.sync 0; cp.async.wait_group 1;",
         "reads shared address 0x404"},
        {"[%own], 4, 1", "[%own], 4, 5", "reads 5 bytes for a copy of 4"},
        {"[%own], 4, 1", "[%own+2], 4, 0", "misaligned"},
        {"[%own], 4;", "[%own+131072], 4;", "global access out of bounds"},
    };
    assert_breakages(*state, kernel, edits, COUNT_OF(edits));
    assert_int_equal(run_clean(*state, kernel).words[256 + 33], 11 + 0x22);
}

static void test_copies_can_arrive_on_an_mbarrier(void **state) {
    static const uint32_t data[64] = {[63] = 5};
    Snippet kernel = {
        "@%first mbarrier.init.shared.b64 [%smem+1024], 64; bar.sync 0;\n"
        "cp.async.ca.shared.global [%word], [%own], 4;\n"
        "cp.async.mbarrier.arrive.noinc.shared.b64 [%smem+1024];\n"
        "wait: mbarrier.test_wait.parity.shared.b64 %p0, [%smem+1024], 0; @!%p0 bra wait;\n"
        "ld.shared.b32 %r0, [%smem+252]; st.global.b32 [%own+1024], %r0;\n",
        "a100",
        "sm_80",
        .threads = 64,
        .data = data,
        .data_bytes = sizeof data};
    static const Breakage edits[] = {
        {"1024], 0;", "1024], 1;", "reads shared address"},
        {".noinc", "", "lacks 64 of 64 arrivals"},
    };
    assert_breakages(*state, kernel, edits, COUNT_OF(edits));
    assert_int_equal(run_clean(*state, kernel).words[256], 5);
}

static void test_collectives_need_their_lanes(void **state) {
    Snippet kernel = {"shl.b32 %r0, %t, 4; add.u32 %r0, %r0, %smem;\n"
                      "st.shared.v4.b32 [%r0], {0, 0, 0, 0}; bar.warp.sync -1;\n"
                      "shfl.sync.idx.b32 %r1, %t, 0, 31, 0xFFFFFFFF;\n"
                      "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r1}, [%r0];\n"};
    static const Breakage edits[] = {
        {"ldmatrix", "@%first ret; ldmatrix", "needs a whole warp"},
        {"0xFFFFFFFF", "0xFFFF", "thread (16,0,0): the thread is not in its member mask"},
        {"{%r1}, [%r0]", "{%r1}, [%r0+8]", "misaligned"},
        {"bar.warp.sync -1;", "", "in a race with"},
    };
    assert_breakages(*state, kernel, edits, COUNT_OF(edits));
}

static void test_an_endless_kernel_ends(void **state) {
    Outcome outcome =
        run_snippet(*state, (Snippet){"\nspin: bra spin;", .options.max_instructions = 5000});
    assert_int_equal(outcome.result, CUDA_ERROR_LAUNCH_TIMEOUT);
    assert_contains(outcome.fault, "PTX line 2 (bra)");
    assert_contains(run_snippet(*state, (Snippet){"trap;"}).fault, "trapped");
}

static void test_the_seed_decides_the_order_of_warps(void **state) {
    Snippet kernel = {"atom.global.add.u32 %r0, [%data+4096], 1; st.global.b32 [%own], %r0;",
                      .threads = 1024};
    const uint32_t *first = run_clean(*state, kernel).words;
    assert_memory_equal(first, run_clean(*state, kernel).words, 4096);
    kernel.options.seed = 1;
    assert_memory_not_equal(first, run_clean(*state, kernel).words, 4096);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(test_accesses_stay_in_bounds_and_aligned),
        ARENA_TEST(test_warps_need_a_barrier_between_their_accesses),
        ARENA_TEST(test_a_widened_load_reads_only_the_bytes_that_it_uses),
        ARENA_TEST(test_lanes_need_a_barrier_too),
        ARENA_TEST(test_a_named_barrier_orders_only_its_own_warps),
        ARENA_TEST(test_a_barrier_does_not_wait_for_exited_threads),
        ARENA_TEST(test_a_copy_owns_its_destination_until_the_wait),
        ARENA_TEST(test_copies_can_arrive_on_an_mbarrier),
        ARENA_TEST(test_collectives_need_their_lanes),
        ARENA_TEST(test_an_endless_kernel_ends),
        ARENA_TEST(test_the_seed_decides_the_order_of_warps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
