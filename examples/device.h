// What the example programs share: a CUDA context, copies, bf16, and leaving at the first failure.
#ifndef EXAMPLES_DEVICE_H
#define EXAMPLES_DEVICE_H

#include <cuda.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline _Noreturn void fail(const char *what, const char *why) {
    fprintf(stderr, "%s: %s\n", what, why);
    exit(1);
}

static inline void check_cuda(CUresult result, const char *call) {
    const char *name = "an unknown error";
    if (result != CUDA_SUCCESS) {
        cuGetErrorName(result, &name);
        fail(call, name);
    }
}

#define CUDA(call) check_cuda(call, #call)
#define TUNE(call) ((call) == TUNE_OK ? (void)0 : fail(#call, tune_last_error()))

/// Makes the first GPU's context current, and returns a stream of it.
static inline CUstream open_device(void) {
    CUdevice device;
    CUcontext context;
    CUstream stream;
    CUDA(cuInit(0));
    CUDA(cuDeviceGet(&device, 0));
    CUDA(cuDevicePrimaryCtxRetain(&context, device));
    CUDA(cuCtxSetCurrent(context));
    CUDA(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    return stream;
}

static inline CUdeviceptr upload(const void *host, size_t bytes) {
    CUdeviceptr address;
    CUDA(cuMemAlloc(&address, bytes));
    CUDA(cuMemcpyHtoD(address, host, bytes));
    return address;
}

static inline void download(void *host, CUdeviceptr address, size_t bytes, CUstream stream) {
    CUDA(cuStreamSynchronize(stream));
    CUDA(cuMemcpyDtoH(host, address, bytes));
}

static inline const void *as_pointer(CUdeviceptr address) {
    return (const void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

/// Exact for the small integers that the examples compute with.
static inline uint16_t to_bf16(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (uint16_t)(bits >> 16);
}

/// -1, 0 or 1, scattered over the positions.
static inline int sample(int seed, int position) {
    uint32_t hash = (uint32_t)(seed + position * 7 + 1) * 2654435761U;
    return (int)(((hash ^ hash >> 15) * 2246822519U >> 16) % 3) - 1;
}

#endif
