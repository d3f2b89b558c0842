// Lane l belongs to group l / 4, which picks its row (or B's column), and l % 4 picks which 32 bits
// of every 128 it holds along the other dimension.
#include "emulator/isa/fragment.h"

#include "emulator/isa/memory.h"

static bool is_bf16(const Type *type) {
    return type->mantissa_bits == 7;
}

void fragment_widen(float *to, ptrdiff_t stride, const Type *type, const void *from, int count) {
    const uint8_t *bytes = from;
    if (is_bf16(type)) { // The upper half of an f32.
        for (ptrdiff_t i = 0; i < count; i++)
            to[i * stride] = f32_from_bits(load_element(bytes + 2 * i, 2) << 16);
        return;
    }
    int size = type->bits / 8;
    for (ptrdiff_t i = 0; i < count; i++)
        to[i * stride] = (float)float_decode(type, load_element(bytes + size * i, size));
}

/// Spreads one register of every lane over eight rows of a matrix, and four registers' worth of k.
static void widen_register(float *to, ptrdiff_t row_stride, ptrdiff_t k_stride, const Type *type,
                           const uint64_t *values) {
    int count = 32 / type->bits;
    bool bf16 = is_bf16(type);
    for (ptrdiff_t row = 0; row < 8; row++) {
        for (ptrdiff_t i = 0; i < 4; i++, values++) {
            float *first = to + row * row_stride + i * count * k_stride;
            if (bf16) {
                first[0] = f32_from_bits(*values << 16);
                first[k_stride] = f32_from_bits(*values & 0xFFFF0000);
            } else {
                fragment_widen(first, k_stride, type, values, count);
            }
        }
    }
}

void fragment_read_a(Product *product, const Warp *warp, const Operand *operand, const Type *type) {
    for (int r = 0; r < operand->count; r++) {
        int m = 8 * (r % 2), k = 128 / type->bits * (r / 2);
        widen_register(&product->a[m * product->k + k], product->k, 1, type,
                       warp->rows[operand->rows[r]]);
    }
}

void fragment_read_b(Product *product, const Warp *warp, const Operand *operand, const Type *type) {
    for (int r = 0; r < operand->count; r++) {
        ptrdiff_t k = 128 / type->bits * (ptrdiff_t)r;
        widen_register(&product->b[k * product->n], 1, product->n, type,
                       warp->rows[operand->rows[r]]);
    }
}

/// Where lane 0 has accumulator register `r`; lane l is l / 4 rows and 2 * (l % 4) columns further.
static int first_sum(const Product *product, int r) {
    return 8 * (r / 2 % 2) * product->n + 8 * (r / 4) + r % 2;
}

void fragment_read_sums(Product *product, const Warp *warp, const Operand *operand) {
    for (int r = 0; r < operand->count; r++) {
        const uint64_t *row = warp->rows[operand->rows[r]];
        float *sums = &product->sums[first_sum(product, r)];
        for (int group = 0; group < 8; group++, sums += product->n)
            for (ptrdiff_t i = 0; i < 4; i++)
                sums[2 * i] = f32_from_bits(*row++);
    }
}

void fragment_write_sums(const Product *product, Warp *warp, const Operand *operand) {
    for (int r = 0; r < operand->count; r++) {
        uint64_t *row = warp->rows[operand->rows[r]];
        const float *sums = &product->sums[first_sum(product, r)];
        for (int group = 0; group < 8; group++, sums += product->n)
            for (ptrdiff_t i = 0; i < 4; i++)
                *row++ = f32_to_bits(sums[2 * i]);
    }
}

typedef float Floats __attribute__((vector_size(16), aligned(4), may_alias));

/// Four rows by eight columns at a time, which fills the host's vector registers.
void fragment_multiply(Product *product) {
    ptrdiff_t n = product->n, depth = product->k;
    for (ptrdiff_t row = 0; row < FRAGMENT_ROWS; row += 4) {
        for (ptrdiff_t column = 0; column < n; column += 8) {
            Floats sums[4][2];
            for (ptrdiff_t i = 0; i < 4; i++)
                memcpy(sums[i], &product->sums[(row + i) * n + column], sizeof sums[i]);
            for (ptrdiff_t k = 0; k < depth; k++) {
                const Floats *b = (const Floats *)&product->b[k * n + column];
                for (ptrdiff_t i = 0; i < 4; i++) {
                    float a = product->a[(row + i) * depth + k];
                    sums[i][0] += a * b[0];
                    sums[i][1] += a * b[1];
                }
            }
            for (ptrdiff_t i = 0; i < 4; i++)
                memcpy(&product->sums[(row + i) * n + column], sums[i], sizeof sums[i]);
        }
    }
}
