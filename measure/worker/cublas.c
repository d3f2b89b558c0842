#include "measure/worker/cublas.h"

#include "base/locate.h"
#include "measure/timer.h"
#include "workload/analysis.h"

#include <dlfcn.h>

enum {
    WORKSPACE_BYTES = 64 << 20, // Twice what NVIDIA recommends for Hopper.
    MOST_SUGGESTIONS = 16,
    TRIAL_ROUNDS = 5,
    TRIAL_SPAN_US = 1000,
};

#define LT_FUNCTIONS(X)                                                                            \
    X(cublasLtCreate)                                                                              \
    X(cublasLtMatmulDescCreate)                                                                    \
    X(cublasLtMatmulDescSetAttribute)                                                              \
    X(cublasLtMatrixLayoutCreate)                                                                  \
    X(cublasLtMatrixLayoutSetAttribute)                                                            \
    X(cublasLtMatmulPreferenceCreate)                                                              \
    X(cublasLtMatmulPreferenceSetAttribute)                                                        \
    X(cublasLtMatmulAlgoGetHeuristic)                                                              \
    X(cublasLtMatmul)                                                                              \
    X(cublasLtMatmulDescDestroy)                                                                   \
    X(cublasLtMatrixLayoutDestroy)                                                                 \
    X(cublasLtMatmulPreferenceDestroy)

#define ROW(function) SYMBOL_ROW(LtFunctions, function)
static const Symbol symbols[] = {LT_FUNCTIONS(ROW)};

static tune_status lt_status(int status, const char *call) {
    return status ? error_set(TUNE_ERR_UNAVAILABLE, "%s failed with status %d", call, status)
                  : TUNE_OK;
}

#define LT_CALL(cublas, function, ...)                                                             \
    lt_status((cublas)->functions.function(__VA_ARGS__), #function)

static tune_status load(Cublas *cublas, Arena *arena) {
    const char *soname = arena_printf(arena, "libcublasLt.so.%d", CUDA_VERSION / 1000);
    const char *beside_nvrtc = locate_file(arena, soname, TUNE_NVRTC_DIR);
    void *library = dlopen(soname, RTLD_NOW | RTLD_LOCAL);
    if (!library && beside_nvrtc)
        library = dlopen(beside_nvrtc, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return error_set(TUNE_ERR_UNAVAILABLE, "cannot load cuBLASLt: %s", dlerror());
    TRY(symbols_load(&cublas->functions, library, soname, symbols, COUNT_OF(symbols)));
    void *handle = NULL;
    TRY(LT_CALL(cublas, cublasLtCreate, &handle));
    cublas->handle = handle;
    return TUNE_OK;
}

static void forget_product(Cublas *cublas) {
    if (cublas->operation)
        cublas->functions.cublasLtMatmulDescDestroy(cublas->operation);
    if (cublas->preference)
        cublas->functions.cublasLtMatmulPreferenceDestroy(cublas->preference);
    for (size_t i = 0; i < COUNT_OF(cublas->layouts); i++)
        if (cublas->layouts[i])
            cublas->functions.cublasLtMatrixLayoutDestroy(cublas->layouts[i]);
    *cublas = (Cublas){.functions = cublas->functions, .handle = cublas->handle};
}

// The library is column-major, so to it each of our matrices is its own transpose.
static tune_status describe_matrix(void **out, const Cublas *cublas, const PlainProduct *product,
                                   const ProductMatrix *matrix, int64_t rows, int64_t columns) {
    Type type = matrix->type;
    if (type != TYPE_BF16 && type != TYPE_F16 && type != TYPE_F32)
        return error_set(TUNE_ERR_UNAVAILABLE, "cuBLASLt is not compared on %s", type_name(type));
    int lt_type = type == TYPE_BF16 ? LT_BF16 : type == TYPE_F16 ? LT_F16 : LT_F32;
    TRY(LT_CALL(cublas, cublasLtMatrixLayoutCreate, out, lt_type,
                (uint64_t)(matrix->transposed ? rows : columns),
                (uint64_t)(matrix->transposed ? columns : rows), matrix->pitch));
    if (product->batch == 1)
        return TUNE_OK;
    int32_t batch = (int32_t)product->batch;
    TRY(LT_CALL(cublas, cublasLtMatrixLayoutSetAttribute, *out, LT_BATCH_COUNT, &batch,
                sizeof batch));
    return LT_CALL(cublas, cublasLtMatrixLayoutSetAttribute, *out, LT_BATCH_STRIDE,
                   &matrix->batch_stride, sizeof matrix->batch_stride);
}

// It therefore computes the transpose of C, from those of B and A, in that order.
static tune_status describe_product(Cublas *cublas, const PlainProduct *p) {
    int32_t transpose_first = p->b.transposed, transpose_second = p->a.transposed;
    TRY(LT_CALL(cublas, cublasLtMatmulDescCreate, &cublas->operation, LT_COMPUTE_F32, LT_F32));
    TRY(LT_CALL(cublas, cublasLtMatmulDescSetAttribute, cublas->operation, LT_TRANSPOSE_A,
                &transpose_first, sizeof transpose_first));
    TRY(LT_CALL(cublas, cublasLtMatmulDescSetAttribute, cublas->operation, LT_TRANSPOSE_B,
                &transpose_second, sizeof transpose_second));
    TRY(describe_matrix(&cublas->layouts[0], cublas, p, &p->b, p->k, p->n));
    TRY(describe_matrix(&cublas->layouts[1], cublas, p, &p->a, p->m, p->k));
    return describe_matrix(&cublas->layouts[2], cublas, p, &p->c, p->m, p->n);
}

static tune_status suggest(LtSuggestion *out, int *count, Cublas *cublas) {
    uint64_t workspace_bytes = WORKSPACE_BYTES;
    uint32_t reductions = LT_REDUCE_IN_COMPUTE_TYPE; // Split sums stay in f32, as ours do.
    TRY(LT_CALL(cublas, cublasLtMatmulPreferenceCreate, &cublas->preference));
    TRY(LT_CALL(cublas, cublasLtMatmulPreferenceSetAttribute, cublas->preference,
                LT_WORKSPACE_BYTES, &workspace_bytes, sizeof workspace_bytes));
    TRY(LT_CALL(cublas, cublasLtMatmulPreferenceSetAttribute, cublas->preference, LT_REDUCTION_MASK,
                &reductions, sizeof reductions));
    return LT_CALL(cublas, cublasLtMatmulAlgoGetHeuristic, cublas->handle, cublas->operation,
                   cublas->layouts[0], cublas->layouts[1], cublas->layouts[2], cublas->layouts[2],
                   cublas->preference, MOST_SUGGESTIONS, out, count);
}

typedef struct {
    const Cublas *cublas;
    PlainProduct product;
    LtSuggestion suggestion;
    CUdeviceptr workspace;
    CUstream stream;
} Algorithm;

static tune_status enqueue_algorithm(void *context, const Argument *parameters) {
    const Algorithm *algorithm = context;
    const Cublas *cublas = algorithm->cublas;
    const float alpha = 1, beta = 0;
    void *a = device_pointer(parameters[algorithm->product.a.parameter]);
    void *b = device_pointer(parameters[algorithm->product.b.parameter]);
    void *c = device_pointer(parameters[algorithm->product.c.parameter]);
    return LT_CALL(cublas, cublasLtMatmul, cublas->handle, cublas->operation, &alpha, b,
                   cublas->layouts[0], a, cublas->layouts[1], &beta, c, cublas->layouts[2], c,
                   cublas->layouts[2], algorithm->suggestion.algorithm,
                   device_pointer(algorithm->workspace), WORKSPACE_BYTES, algorithm->stream);
}

static tune_status pick_fastest(Contestant *out, Stopwatch *stopwatch, DeviceArena *scratch,
                                const Contestant *algorithms, int count, bool warm_cache) {
    Reading readings[TRIAL_ROUNDS * MOST_SUGGESTIONS];
    Timing timings[MOST_SUGGESTIONS];
    TRY(stopwatch_time(readings, stopwatch, scratch, algorithms, count,
                       (TimingSettings){warm_cache, TRIAL_ROUNDS, TRIAL_SPAN_US}));
    timer_summarize(timings, readings, TRIAL_ROUNDS, count);
    int best = 0;
    for (int i = 1; i < count; i++)
        if (timings[i].time_us < timings[best].time_us)
            best = i;
    *out = algorithms[best];
    return TUNE_OK;
}

tune_status cublas_contestant(Contestant *out, Cublas *cublas, Stopwatch *stopwatch,
                              DeviceArena *scratch, bool warm_cache) {
    Algorithm model = {.cublas = cublas, .stream = scratch->device->stream};
    if (!problem_is_plain_product(&model.product, stopwatch->problem))
        return error_set(TUNE_ERR_UNAVAILABLE, "the workload is not a plain product");
    if (!scratch->device->acts_as_gpu)
        return error_set(TUNE_ERR_UNAVAILABLE, "cuBLASLt does not run on the emulator");
    if (!cublas->handle)
        TRY(load(cublas, scratch->host));
    forget_product(cublas);
    TRY(describe_product(cublas, &model.product));
    LtSuggestion suggestions[MOST_SUGGESTIONS];
    int suggested = 0, count = 0;
    TRY(suggest(suggestions, &suggested, cublas));
    TRY(device_allocate(&model.workspace, scratch, WORKSPACE_BYTES));

    Contestant algorithms[MOST_SUGGESTIONS];
    for (int i = 0; i < suggested; i++) {
        model.suggestion = suggestions[i];
        Contestant algorithm = {enqueue_algorithm, arena_copy(scratch->host, &model, sizeof model)};
        // A suggestion may still be refused when it is launched.
        if (!suggestions[i].status && enqueue_algorithm(&model, stopwatch->parameters) == TUNE_OK)
            algorithms[count++] = algorithm;
    }
    if (!count)
        return error_set(TUNE_ERR_UNAVAILABLE, "cuBLASLt has no algorithm for this product");
    return pick_fastest(out, stopwatch, scratch, algorithms, count, warm_cache);
}
