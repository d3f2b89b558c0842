#include "tests/measure/handmade.h"

#include "codegen/nvrtc.h"

#include "base/text.h"
#include "workload/workload.h"

#include <stdio.h>

enum { BLOCK_THREADS = 64 };

static const char prelude[] =
    "typedef unsigned short bf16;\n"
    "#define THREAD ((long long)blockIdx.x * blockDim.x + threadIdx.x)\n"
    "#define WIDEN(x) __uint_as_float((unsigned)(x) << 16)\n"
    "#define NARROW(x) \\\n"
    "    (bf16)((__float_as_uint(x) + 0x7FFF + (__float_as_uint(x) >> 16 & 1)) >> 16)\n";

Executable handmade_build(Arena *arena, const Target *target, Handmade handmade) {
    const Workload *workload;
    const Problem *problem;
    assert_ok(workload_parse(&workload, arena, "test", "workload",
                             (Bytes){handmade.workload, strlen(handmade.workload)}));
    assert_ok(workload_bind(&problem, arena, workload, handmade.shape));

    Text source = {.arena = arena};
    text_append(&source, prelude);
    for (int i = 0; i < problem->sizes.count; i++)
        text_printf(&source, "#define %s %lldLL\n", problem->sizes.items[i].name,
                    (long long)problem->sizes.items[i].value);
    text_append(&source, handmade.source);
    Image image;
    assert_ok(nvrtc_compile(&image, arena, text_string(&source), target));

    Program program = {.arena = arena};
    Launch launch = handmade.launch;
    snprintf(launch.name, sizeof launch.name, "kernel");
    for (int i = 0; i < problem->parameters.count; i++) {
        VEC_PUSH(arena, &program.tensors, problem->parameters.items[i]);
        launch.tensors[launch.tensor_count++] = i;
    }
    const Buffer *output = problem->parameters.items[problem->parameters.count - 1];
    launch.threads = launch.threads ? launch.threads : BLOCK_THREADS;
    launch.cluster = launch.cluster ? launch.cluster : 1;
    if (!launch.grid[0])
        launch.grid[0] = ceil_div(buffer_elements(output), launch.threads);
    launch.grid[1] = launch.grid[2] = 1;
    VEC_PUSH(arena, &program.kernels, (Kernel){.launch = launch});
    Executable executable = executable_make(arena, problem, &program, &image);
    executable.program = NULL;
    return executable;
}

void handmade_add_workspace(Arena *arena, Executable *executable, int64_t bytes) {
    int count = executable->tensor_count++;
    Layout *tensors = ARENA_ARRAY(arena, Layout, count + 1);
    memcpy(tensors, executable->tensors, sizeof *tensors * (size_t)count);
    tensors[count] = (Layout){"W", TYPE_U8, ROLE_TEMPORARY, 1, {bytes}, bytes, bytes};
    Launch *launch = arena_copy(arena, executable->launches, sizeof *launch);
    launch->tensors[launch->tensor_count++] = count;
    executable->tensors = tensors;
    executable->launches = launch;
}

static const char product_workload[] =
    "size M = 19, N = 21, K = 24\n"
    "input A[M, K]: bf16\n"
    "input B[K, N]: bf16\n"
    "let acc[i < M, j < N] = sum(k < K, f32(A[i, k]) * f32(B[k, j]))\n"
    "output C[i < M, j < N] pitch N + 3 = bf16(acc[i, j])\n";

Executable handmade_product(Arena *arena, const Target *target, const char *shape,
                            const char *flaw) {
    const char *source =
        arena_printf(arena,
                     "extern \"C\" __global__ void kernel(bf16 *A, const bf16 *B, bf16 *C) {\n"
                     "    long long i = THREAD / N, j = THREAD %% N;\n"
                     "    if (i >= M) return;\n"
                     "    float sum = 0;\n"
                     "    for (int k = 0; k < K; k++)\n"
                     "        sum += WIDEN(A[i * K + k]) * WIDEN(B[k * N + j]);\n"
                     "    %s\n"
                     "    C[i * (N + 3) + j] = NARROW(sum);\n"
                     "}\n",
                     flaw);
    return handmade_build(arena, target, (Handmade){product_workload, shape, source});
}

Runner *open_runner(const char *target_name, DeviceChoice device, int timeout_ms) {
    Target target;
    Runner *runner;
    assert_ok(target_find(&target, target_name));
    assert_ok(runner_open(
        &runner, &(RunnerOptions){.target = &target, .device = device, .timeout_ms = timeout_ms}));
    return runner;
}
