// Matrix layouts that the corpus lacks, against products computed here.
#include "base/text.h"
#include "tests/emulator/fixture.h"

#include <inttypes.h>

enum { M = 64, K = 16 };

static int a_value(int m, int k) {
    return (m * 7 + k * 3 + m * k) % 9 - 4;
}

static int b_value(int n, int k) {
    return (n * 5 + k * 11 + n * k / 3) % 11 - 5;
}

static uint32_t f32_bits(int value) {
    union {
        float value;
        uint32_t bits;
    } both = {(float)value};
    return both.bits;
}

static uint32_t product_bits(int m, int n, int depth, int sign) {
    int sum = 0;
    for (int k = 0; k < depth; k++)
        sum += sign * a_value(m, k) * b_value(n, k);
    return f32_bits(sum);
}

typedef struct {
    int span; // In bytes; 16 for no swizzle.
    bool mn_major;
} Layout;

/// Stores a tile as TMA would, in boxes one span wide laid end to end, and returns its descriptor.
static uint64_t place_tile(uint16_t *image, int start, Layout layout, int rows,
                           int value(int, int)) {
    int span = layout.span, box_rows = layout.mn_major ? K : rows;
    for (int mn = 0; mn < rows; mn++) {
        for (int k = 0; k < K; k++) {
            int inner = 2 * (layout.mn_major ? mn : k), outer = layout.mn_major ? k : mn;
            int address = start + (inner / span * box_rows + outer) * span + inner % span;
            address ^= (address / 128 % (span / 16)) * 16;
            image[address / 2] = (uint16_t)(f32_bits(value(mn, k)) >> 16);
        }
    }
    int between_boxes = box_rows * span, between_groups = 8 * span;
    bool swapped = layout.mn_major && span == 16;
    uint64_t leading = (uint64_t)(swapped ? between_groups : between_boxes);
    uint64_t stride = (uint64_t)(swapped ? between_boxes : between_groups);
    uint64_t mode = span == 16 ? 0 : span == 128 ? 1 : span == 64 ? 2 : 3;
    return (uint64_t)(1024 + start) / 16 | leading / 16 << 16 | stride / 16 << 32 | mode << 62;
}

static const char *wgmma_body(Arena *arena, int n, const uint64_t descriptors[2], Layout a,
                              Layout b) {
    Text body = {.arena = arena};
    text_append(&body,
                "@%first mbarrier.init.shared.b64 [%smem+40960], 1; fence.proxy.async; bar.sync 0;"
                "@%first mbarrier.arrive.expect_tx.shared.b64 _, [%smem+40960], 40960;"
                "@%first cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes"
                " [%smem], [%data], 40960, [%smem+40960];"
                "wait: mbarrier.try_wait.parity.shared.b64 %p0, [%smem+40960], 0; @!%p0 bra wait;"
                "wgmma.fence.sync.aligned;");
    text_printf(&body, "wgmma.mma_async.sync.aligned.m64n%dk16.f32.bf16.bf16 {%%r0", n);
    for (int r = 1; r < n / 2; r++)
        text_printf(&body, ", %%r%d", r);
    text_printf(&body, "}, 0x%" PRIx64 ", 0x%" PRIx64 ", 0, -1, 1, %d, %d;", descriptors[0],
                descriptors[1], a.mn_major, b.mn_major);
    text_append(&body, "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;");
    for (int r = 0; r < n / 2; r++)
        text_printf(&body, "st.global.b32 [%%own+%d], %%r%d;", 65536 + 512 * r, r);
    return text_string(&body);
}

static void check_wgmma(Arena *arena, int n, Layout a, Layout b) {
    uint16_t *image = arena_alloc(arena, 40960);
    const uint64_t descriptors[] = {place_tile(image, 0, a, M, a_value),
                                    place_tile(image, 8192, b, n, b_value)};
    Outcome outcome =
        run_clean(arena, (Snippet){wgmma_body(arena, n, descriptors, a, b), .threads = 128,
                                   .shared_bytes = 40968, .data = image, .data_bytes = 40960});
    for (int r = 0; r < n / 2; r++) {
        for (int t = 0; t < 128; t++) {
            int row = t / 32 * 16 + t % 32 / 4 + (r & 2) * 4,
                column = r / 4 * 8 + t % 4 * 2 + r % 2;
            if (outcome.words[16384 + 128 * r + t] != product_bits(row, column, K, -1))
                FAIL("N %d, spans %d and %d, MN-major %d and %d: (%d, %d) is wrong", n, a.span,
                     b.span, a.mn_major, b.mn_major, row, column);
        }
    }
}

static void test_wgmma_with_every_n_swizzle_and_major(void **state) {
    for (int n = 8; n <= 256; n += 8) {
        for (int i = 0; i < 8; i++) {
            int other = (i + n / 8) % 8;
            check_wgmma(*state, n, (Layout){16 << other / 2, other % 2},
                        (Layout){16 << i / 2, i % 2});
            arena_reset(*state);
        }
    }
}

static uint32_t bf16_pair(int low, int high) {
    return f32_bits(low) >> 16 | (f32_bits(high) & 0xFFFF0000);
}

static void test_mma_m16n8k8(void **state) {
    uint32_t registers[3][32];
    for (int lane = 0; lane < 32; lane++) {
        int group = lane / 4, k = lane % 4 * 2;
        registers[0][lane] = bf16_pair(a_value(group, k), a_value(group, k + 1));
        registers[1][lane] = bf16_pair(a_value(group + 8, k), a_value(group + 8, k + 1));
        registers[2][lane] = bf16_pair(b_value(group, k), b_value(group, k + 1));
    }
    Snippet kernel = {
        "ld.global.b32 %r0, [%own]; ld.global.b32 %r1, [%own+128]; ld.global.b32 %r2, [%own+256];"
        "mma.sync.aligned.m16n8k8.row.col.f32.bf16.bf16.f32 {%r4, %r5, %r6, %r7},"
        " {%r0, %r1}, {%r2}, {0, 0, 0, 0};"
        "mad.wide.u32 %d0, %t, 16, %data; st.global.v4.b32 [%d0+512], {%r4, %r5, %r6, %r7};",
        .data = registers, .data_bytes = sizeof registers};
    const uint32_t *words = run_clean(*state, kernel).words;
    for (int lane = 0; lane < 32; lane++)
        for (int r = 0; r < 4; r++)
            assert_int_equal(words[128 + 4 * lane + r],
                             product_bits(lane / 4 + r / 2 * 8, lane % 4 * 2 + r % 2, 8, 1));
}

static void test_stmatrix_transposes(void **state) {
    // Element (row, column) of the fragment holds 8 * row + column.
    Snippet kernel = {
        "mad.lo.u32 %r0, %t, 0x20002, 0x10000; mad.lo.u32 %r1, %t, 16, %smem;"
        "stmatrix.sync.aligned.m8n8.x1.trans.shared.b16 [%r1], {%r0}; bar.warp.sync -1;"
        "ld.shared.b32 %r2, [%word]; st.global.b32 [%own], %r2;"};
    const uint32_t *words = run_clean(*state, kernel).words;
    for (uint32_t i = 0; i < 64; i++)
        assert_int_equal(words[i / 2] >> (i % 2 * 16) & 0xFFFF, i % 8 * 8 + i / 8);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(test_wgmma_with_every_n_swizzle_and_major),
        ARENA_TEST(test_mma_m16n8k8),
        ARENA_TEST(test_stmatrix_transposes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
