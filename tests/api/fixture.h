// The shared library through its header alone, and the emulator as the caller's driver.
#ifndef TUNE_TESTS_API_FIXTURE_H
#define TUNE_TESTS_API_FIXTURE_H

#include "tests/support/scratch.h"

#include <cuda.h>
#include <tune.h>

#define assert_status(call, expected)                                                              \
    do {                                                                                           \
        if ((call) != (expected))                                                                  \
            FAIL("%s: %s", #call, tune_last_error());                                              \
    } while (0)
#define assert_tune(call) assert_status(call, TUNE_OK)
#define assert_refused(call, status, part)                                                         \
    do {                                                                                           \
        assert_status(call, status);                                                               \
        assert_contains(tune_last_error(), part);                                                  \
    } while (0)
#define assert_cuda(call) assert_int_equal(call, CUDA_SUCCESS)

/// y = 0.5 * x + offset on N = 4096 floats, with `offset` a scalar. Its kernels compile quickly.
extern const char affine_source[];

/// A problem with a context in memory, and perhaps a kernel.
typedef struct {
    tune_problem *problem;
    tune_context *context;
    tune_kernel *kernel;
} Handles;

/// `struct_size` need not be set.
Handles handles_open(tune_problem_options options);
void handles_close(Handles *handles);
tune_status search_for(const tune_summary **out, const Handles *handles, int64_t trials);

/// Makes an emulated H100's context current. For cmocka's group setup.
int device_enter(void **state);
const void *upload(const void *host, size_t bytes);
/// Also frees it.
void download(void *host, const void *address, size_t bytes);
void release(const void *address);

#endif
