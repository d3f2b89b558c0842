// The register layouts and the arithmetic that mma and wgmma share. A warp works on 16 rows.
#ifndef TUNE_EMULATOR_ISA_FRAGMENT_H
#define TUNE_EMULATOR_ISA_FRAGMENT_H

#include "emulator/machine/machine.h"

enum { FRAGMENT_ROWS = 16, FRAGMENT_MAX_K = 32, FRAGMENT_MAX_N = 256 };

/// Dense matrices, with rows of `k` and `n` elements.
typedef struct Product {
    int n, k;
    float a[FRAGMENT_ROWS * FRAGMENT_MAX_K];
    float b[FRAGMENT_MAX_K * FRAGMENT_MAX_N];
    float sums[FRAGMENT_ROWS * FRAGMENT_MAX_N];
} Product;

/// Widens `count` consecutive elements to floats that are `stride` apart.
void fragment_widen(float *to, ptrdiff_t stride, const Type *type, const void *from, int count);

void fragment_read_a(Product *product, const Warp *warp, const Operand *operand, const Type *type);
void fragment_read_b(Product *product, const Warp *warp, const Operand *operand, const Type *type);
void fragment_read_sums(Product *product, const Warp *warp, const Operand *operand);
void fragment_write_sums(const Product *product, Warp *warp, const Operand *operand);

/// sums += a * b, in f32 and in the order of k. Every product is exact.
void fragment_multiply(Product *product);

#endif
