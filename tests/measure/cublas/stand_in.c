// A stand-in for cuBLASLt on the emulator, for f32. It is compiled against NVIDIA's own header, and
// reads its descriptors as that documents them: column-major, D = op(A) op(B).
#include "measure/driver.h"
#include "measure/worker/cublas_abi.h"

#include "codegen/nvrtc.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)
#include <cublasLt.h>
#pragma GCC visibility pop

#define SAME(ours, theirs) static_assert((int)(ours) == (int)(theirs), #ours)
SAME(LT_F16, CUDA_R_16F);
SAME(LT_BF16, CUDA_R_16BF);
SAME(sizeof(LtSuggestion), sizeof(cublasLtMatmulHeuristicResult_t));
SAME(offsetof(LtSuggestion, status), offsetof(cublasLtMatmulHeuristicResult_t, state));

typedef struct {
    int64_t rows, columns, pitch, batch, batch_stride;
} Matrix;

typedef struct {
    int32_t transposed[2];
} Operation;

// An algorithm computes the product this many times; with 0 it is refused at its launch.
static const uint64_t repeats[] = {9, 0, 1, 9};

static const char source[] =
    "typedef long long i64;\n"
    "extern \"C\" __global__ void product(const float *a, const float *b, volatile float *d,\n"
    "    i64 k, i64 a_i, i64 a_k, i64 a_z, i64 b_k, i64 b_j, i64 b_z, i64 d_j, i64 d_z) {\n"
    "    i64 i = threadIdx.x, j = threadIdx.y, z = blockIdx.x;\n"
    "    float sum = 0;\n"
    "    for (i64 at = 0; at < k; at++)\n"
    "        sum += a[i * a_i + at * a_k + z * a_z] * b[at * b_k + j * b_j + z * b_z];\n"
    "    d[i + j * d_j + z * d_z] = sum;\n"
    "}\n";

static Driver driver;
static CUfunction kernel;

static cublasStatus_t valid_if(bool condition) {
    return condition ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) {
    Arena *arena = arena_new();
    Image image;
    CUmodule module;
    bool ready = driver_open(&driver, driver_emulator_path(arena)) == TUNE_OK &&
                 nvrtc_compile(&image, arena, source, &(Target){.arch = "sm_75"}) == TUNE_OK &&
                 driver.cuModuleLoadData(&module, image.ptx) == CUDA_SUCCESS &&
                 driver.cuModuleGetFunction(&kernel, module, "product") == CUDA_SUCCESS;
    arena_free(arena);
    *handle = (cublasLtHandle_t)&driver;
    return valid_if(ready);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *out, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
    *out = calloc(1, sizeof **out);
    return valid_if(compute == CUBLAS_COMPUTE_32F && scale == CUDA_R_32F);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t name,
                                              const void *value, size_t size) {
    bool second = name == CUBLASLT_MATMUL_DESC_TRANSB;
    ((Operation *)operation)->transposed[second] = *(const int32_t *)value == CUBLAS_OP_T;
    return valid_if((second || name == CUBLASLT_MATMUL_DESC_TRANSA) && size == sizeof(int32_t));
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *out, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t pitch) {
    *out = calloc(1, sizeof **out);
    *(Matrix *)*out = (Matrix){(int64_t)rows, (int64_t)columns, pitch, 1, 0};
    return valid_if(type == CUDA_R_32F && pitch >= (int64_t)rows);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t name,
                                                const void *value, size_t size) {
    if (name == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT && size == sizeof(int32_t))
        ((Matrix *)layout)->batch = *(const int32_t *)value;
    else if (name == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET && size == sizeof(int64_t))
        ((Matrix *)layout)->batch_stride = *(const int64_t *)value;
    else
        return CUBLAS_STATUS_INVALID_VALUE;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *out) {
    *out = calloc(1, sizeof **out);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t name,
                                                    const void *value, size_t size) {
    (void)preference;
    if (name == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES)
        return valid_if(size == sizeof(uint64_t) && *(const uint64_t *)value >= 32 << 20);
    return valid_if(name == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK &&
                    size == sizeof(uint32_t) &&
                    *(const uint32_t *)value == CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int *count) {
    for (*count = 0; *count < wanted && *count < (int)COUNT_OF(repeats); ++*count)
        results[*count] = (cublasLtMatmulHeuristicResult_t){.algo = {{repeats[*count]}}};
    return valid_if(handle && operation && a && b && c && d && preference);
}

// op(matrix): its extents, and the steps along them.
typedef struct {
    int64_t rows, columns, row_step, column_step;
} View;

static View view_of(const Matrix *matrix, bool transposed) {
    return transposed ? (View){matrix->columns, matrix->rows, matrix->pitch, 1}
                      : (View){matrix->rows, matrix->columns, 1, matrix->pitch};
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void *alpha, const void *a, cublasLtMatrixLayout_t a_layout,
                              const void *b, cublasLtMatrixLayout_t b_layout, const void *beta,
                              const void *c, cublasLtMatrixLayout_t c_layout, void *d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t *algo,
                              void *workspace, size_t workspace_bytes, cudaStream_t stream) {
    Matrix *first = (Matrix *)a_layout, *second = (Matrix *)b_layout, *result = (Matrix *)d_layout;
    View x = view_of(first, ((Operation *)operation)->transposed[0]);
    View y = view_of(second, ((Operation *)operation)->transposed[1]);
    bool valid = handle && c && c_layout && workspace && workspace_bytes && algo->data[0] &&
                 *(const float *)alpha == 1 && *(const float *)beta == 0 &&
                 x.rows == result->rows && y.columns == result->columns && x.columns == y.rows &&
                 first->batch == result->batch && second->batch == result->batch;
    void *parameters[] = {
        (void *)&a,     (void *)&b,           (void *)&d,  &x.columns,     &x.row_step,
        &x.column_step, &first->batch_stride, &y.row_step, &y.column_step, &second->batch_stride,
        &result->pitch, &result->batch_stride};
    CUlaunchConfig config = {(unsigned)result->batch, 1, 1, (unsigned)x.rows,
                             (unsigned)y.columns,     1, 0, stream};
    for (uint64_t i = 0; valid && i < algo->data[0]; i++)
        valid = driver.cuLaunchKernelEx(&config, kernel, parameters, NULL) == CUDA_SUCCESS;
    return valid_if(valid);
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
    free(operation);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
    free(layout);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
    free(preference);
    return CUBLAS_STATUS_SUCCESS;
}
