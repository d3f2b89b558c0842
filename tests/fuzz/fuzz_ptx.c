// A module is loaded into the emulator, which parses it and decodes each instruction.
#include "tests/fuzz/fuzz.h"

#include <cuda.h>

static void enter_context(void) {
    static CUcontext context;
    if (context)
        return;
    PROMISE(cuInit(0) == CUDA_SUCCESS);
    PROMISE(cuDevicePrimaryCtxRetain(&context, 0) == CUDA_SUCCESS);
    PROMISE(cuCtxSetCurrent(context) == CUDA_SUCCESS);
}

static size_t free_bytes(void) {
    size_t available, total;
    PROMISE(cuMemGetInfo(&available, &total) == CUDA_SUCCESS);
    return available;
}

void fuzz_one(Arena *arena, Bytes input) {
    (void)arena;
    enter_context();
    size_t free_before = free_bytes();
    CUmodule module;
    if (cuModuleLoadData(&module, input.data) == CUDA_SUCCESS)
        PROMISE(cuModuleUnload(module) == CUDA_SUCCESS);
    PROMISE(free_bytes() == free_before);
}
