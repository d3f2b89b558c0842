// The operations of the cpu target that C's operators do not give.
#ifndef TUNE_CODEGEN_C_TABLE_H
#define TUNE_CODEGEN_C_TABLE_H

#include "target/intrinsics.h"

enum { ANY_VECTOR = -1 };

/// A body is an expression of a, b and c, or statements on lines of their own. In it, `$f32` is
/// that type with the operands' lanes, and `@name` the helper of the f32 operation `name`. Three
/// helpers have no row: `@splat` of a float, `@bits` for the codes of the first operand as `$u32`,
/// and `@code` for the way from there to the result's type.
typedef struct {
    Signature signature; // Its lanes are 1, a vector's, or ANY_VECTOR.
    const char *body;
    unsigned units; // A bit for each VectorUnit that has it; 0 for all.
} CRow;

/// The first row for this very number of lanes, or NULL.
const CRow *c_row_find(const Signature *signature, VectorUnit unit);

#endif
