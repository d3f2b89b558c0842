// What a problem's structure says about it.
#ifndef TUNE_WORKLOAD_ANALYSIS_H
#define TUNE_WORKLOAD_ANALYSIS_H

#include "workload/problem.h"

/// Places in Problem.parameters and Problem.definitions; -1 if the buffer has none there.
int problem_parameter_index(const Problem *problem, const Buffer *buffer);
int problem_definition_index(const Problem *problem, const Buffer *buffer);
/// How many terms one element reduces; 1 without a reduction.
int64_t definition_terms(const Definition *definition);

/// Floating-point operations as written, casts aside: 2 M N K for a plain product.
double problem_flops(const Problem *problem);
/// What reading each input once and writing each output once moves.
double problem_min_bytes(const Problem *problem);

typedef struct {
    int parameter; // Index in Problem.parameters.
    Type type;
    bool transposed;      // A is stored as [K, M], B as [N, K]. C never is.
    int64_t pitch;        // Elements from one stored row to the next.
    int64_t batch_stride; // In elements; 0 if all products share the matrix.
} ProductMatrix;

/// C[M, N] = A[M, K] B[K, N], row-major, summed in f32; `batch` times, along a first dimension.
typedef struct {
    int64_t batch, m, n, k;
    ProductMatrix a, b, c;
} PlainProduct;

/// Whether the problem is such a product and nothing else, as a BLAS computes it.
bool problem_is_plain_product(PlainProduct *out, const Problem *problem);

#endif
