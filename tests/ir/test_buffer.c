#include "ir/buffer.h"
#include "tests/ir/evaluate.h"
#include "tests/support/test.h"

static Buffer *shared_matrix(Arena *arena, Type type, int64_t rows, int64_t columns) {
    return ARENA_NEW(arena, Buffer, "tile", type, SCOPE_SHARED, .rank = 2,
                     .shape = {ir_int(arena, rows), ir_int(arena, columns)});
}

// Through variables, so that the formula is tested as it is simplified for a kernel.
static int64_t offset_of(Arena *arena, const Buffer *buffer, const int64_t *index) {
    const Expr *indices[MAX_RANK];
    Values values = {0};
    for (int dim = 0; dim < buffer->rank; dim++) {
        const Var *var = ir_new_var(arena, "index", 0, buffer_extent(buffer, dim) - 1);
        indices[dim] = ir_var(arena, var);
        VEC_PUSH(arena, &values, (Value){var, index[dim]});
    }
    return evaluate(buffer_offset(arena, ir_load(arena, buffer, indices)), &values);
}

// What TMA and wgmma do to a byte's address (PTX manual, "Swizzling Modes").
static int64_t swizzled(int64_t address, int64_t span) {
    return address ^ ((address >> 7 & (span / 16 - 1)) << 4);
}

// Two slots of 12 rows, each row two and a half panels long: stored as three panels of 16 rows.
static void check_swizzle(Arena *arena, Type type, int64_t bytes, int span) {
    int64_t columns = 5 * (int64_t)span / 2 / bytes, panel_bytes = 16 * (int64_t)span;
    Buffer *tile = shared_matrix(arena, type, 12, columns);
    tile->swizzle_bytes = span;
    const Buffer *slots = buffer_with_slots(arena, tile, 2);
    assert_int_equal(buffer_bytes(slots), panel_bytes * 3 * 2);
    assert_int_equal(buffer_alignment(slots) % (8 * (int64_t)span), 0);
    for (int64_t i = 0; i < columns * 12 * 2; i++) {
        int64_t slot = i / columns / 12, row = i / columns % 12, byte = i % columns * bytes;
        int64_t plain = (slot * 3 + byte / span) * panel_bytes + row * span + byte % span;
        assert_int_equal(offset_of(arena, slots, (int64_t[]){slot, row, i % columns}) * bytes,
                         swizzled(plain, span));
    }
}

static void test_swizzled_panels_lie_as_the_hardware_reads_them(void **state) {
    assert_int_equal(swizzled(0x8B4, 128), 0x8A4);
    for (int span = 16; span <= 128; span *= 2) {
        check_swizzle(*state, TYPE_E4M3, 1, span);
        check_swizzle(*state, TYPE_BF16, 2, span);
        check_swizzle(*state, TYPE_F32, 4, span);
    }
}

static void test_rows_follow_the_pitch_and_slots_start_aligned(void **state) {
    Buffer *tile = shared_matrix(*state, TYPE_BF16, 5, 10);
    assert_int_equal(offset_of(*state, tile, (int64_t[]){3, 7}), 37);
    tile->pitch = 13;
    assert_int_equal(offset_of(*state, tile, (int64_t[]){3, 7}), 46);
    // 130 bytes, so the next slot starts at 256.
    const Buffer *slots = buffer_with_slots(*state, tile, 3);
    assert_int_equal(offset_of(*state, slots, (int64_t[]){2, 3, 7}), 2 * 128 + 46);
    assert_int_equal(buffer_bytes(slots), 3 * 256);
}

static void test_half_a_byte_rounds_up(void **state) {
    assert_int_equal(buffer_bytes(shared_matrix(*state, TYPE_E2M1, 3, 5)), 8);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(test_swizzled_panels_lie_as_the_hardware_reads_them),
        ARENA_TEST(test_rows_follow_the_pitch_and_slots_start_aligned),
        ARENA_TEST(test_half_a_byte_rounds_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
