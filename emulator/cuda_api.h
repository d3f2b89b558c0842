// The Driver API's declarations. Those that the emulator defines are its exports.
#ifndef TUNE_EMULATOR_CUDA_API_H
#define TUNE_EMULATOR_CUDA_API_H

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include "base/error.h"

/// Sets the thread's message, and evaluates to `result`.
#define refuse(result, ...) (error_format(__VA_ARGS__), (CUresult)(result))

#define TRY_CUDA(call)                                                                             \
    do {                                                                                           \
        CUresult try_result = (call);                                                              \
        if (try_result != CUDA_SUCCESS)                                                            \
            return try_result;                                                                     \
    } while (0)

#endif
