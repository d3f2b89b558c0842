// A schedule made by hand: a matrix product on tensor cores, for sm_80 and later. The program
// takes the cubin and the launch description from tune, and calls the driver itself.
#include "device.h"

#include <tune.h>

enum { M = 100, N = 72, K = 128 };

static void stage_in_shared_memory(tune_schedule *schedule, const char *operand) {
    TUNE(tune_schedule_apply(schedule, "%ss = cache_read(acc, %s, shared)", operand, operand));
    TUNE(tune_schedule_apply(schedule, "compute_at(%ss, ko)", operand));
    TUNE(tune_schedule_apply(schedule, "row, lane = split(%ss.1, 8)\nvectorize(lane)", operand));
    TUNE(tune_schedule_apply(schedule, "swizzle(%ss, 128)\nasync(%ss)", operand, operand));
}

// Four warps to a block, each with a square tile.
static void schedule_product(tune_schedule *schedule, int warp_tile, int slots) {
    TUNE(tune_schedule_apply(schedule, "io, iw, ii = split(C.i, 2, %d)", warp_tile));
    TUNE(tune_schedule_apply(schedule, "jo, jw, ji = split(C.j, 2, %d)", warp_tile));
    TUNE(tune_schedule_apply(schedule, "reorder(io, jo, iw, jw, ii, ji)\n"
                                       "tile = fuse(io, jo)\n"
                                       "bind(tile, blockIdx.x)\n"
                                       "w = fuse(iw, jw)\n"
                                       "bind(w, warp)\n"
                                       "compute_at(acc, w)\n"
                                       "mo, mi = split(acc.i, 16)\n"
                                       "no, ni = split(acc.j, 8)\n"
                                       "ko, km, ki = split(acc.k, 4, 16)\n"
                                       "reorder(ko, km, mo, no, mi, ni, ki)\n"
                                       "tensorize(mi, mma.m16n8k16)"));
    stage_in_shared_memory(schedule, "A");
    stage_in_shared_memory(schedule, "B");
    TUNE(tune_schedule_apply(schedule, "pipeline(ko, %d)", slots));
}

// This kernel has no workspace, dynamic size or tensor map; tune_launch would see to those.
static void launch(tune_kernel *kernel, CUdeviceptr *tensors, CUstream stream) {
    const tune_image *image;
    const tune_description *description;
    TUNE(tune_kernel_compile(&image, kernel));
    TUNE(tune_kernel_describe(&description, kernel, NULL));
    const tune_call *call = description->calls[0];
    printf("%s: %zu bytes for %s, %lld registers, %lld blocks of %lld threads\n", call->function,
           image->binary_bytes, image->architecture, (long long)image->registers,
           (long long)call->grid[0], (long long)call->threads);

    CUmodule module;
    CUfunction function;
    CUresult loaded = cuModuleLoadData(&module, image->binary);
    CUDA(loaded == CUDA_ERROR_NO_BINARY_FOR_GPU ? cuModuleLoadData(&module, image->ptx) : loaded);
    CUDA(cuModuleGetFunction(&function, module, call->function));
    CUDA(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                            (int)call->shared_bytes));
    void *parameters[3];
    for (int i = 0; i < call->tensor_count; i++)
        parameters[i] = &tensors[call->tensors[i]];
    CUDA(cuLaunchKernel(function, (unsigned)call->grid[0], (unsigned)call->grid[1],
                        (unsigned)call->grid[2], (unsigned)call->threads, 1, 1,
                        (unsigned)call->shared_bytes, stream, parameters, NULL));
}

static void multiply_and_compare(tune_kernel *kernel) {
    static uint16_t a[M * K], b[K * N], c[M * N];
    for (int i = 0; i < M * K; i++)
        a[i] = to_bf16((float)sample(0, i));
    for (int i = 0; i < K * N; i++)
        b[i] = to_bf16((float)sample(1, i));
    CUstream stream = open_device();
    CUdeviceptr tensors[] = {upload(a, sizeof a), upload(b, sizeof b), upload(c, sizeof c)};
    launch(kernel, tensors, stream);
    download(c, tensors[2], sizeof c, stream);
    for (int i = 0; i < M * N; i++) {
        int sum = 0;
        for (int k = 0; k < K; k++)
            sum += sample(0, i / N * K + k) * sample(1, k * N + i % N);
        if (c[i] != to_bf16((float)sum))
            fail("the kernel", "its product is wrong");
    }
    printf("All %d results are right.\n", M * N);
}

int main(void) {
    char shape[32];
    snprintf(shape, sizeof shape, "%dx%dx%d", M, N, K);
    tune_problem_options options = TUNE_PROBLEM_INIT;
    options.workload = "matmul_bf16";
    options.shape = shape;
    tune_problem *problem;
    tune_schedule *schedule;
    TUNE(tune_problem_open(&problem, &options));
    TUNE(tune_schedule_open(&schedule, problem));
    schedule_product(schedule, 32, 2);
    printf("%s", tune_schedule_text(schedule));

    tune_context *context;
    tune_kernel *kernel;
    TUNE(tune_context_open(&context, NULL));
    TUNE(tune_kernel_open(&kernel, context, problem, tune_schedule_text(schedule)));
    multiply_and_compare(kernel);
    tune_kernel_close(kernel);
    tune_context_close(context);
    tune_schedule_close(schedule);
    tune_problem_close(problem);
    return 0;
}
