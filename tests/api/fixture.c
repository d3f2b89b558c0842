#include "tests/api/fixture.h"

const char affine_source[] = "size N = 4096\n"
                             "input x[N]: f32\n"
                             "input offset: f32\n"
                             "output y[i < N] = 0.5 * x[i] + offset\n";

Handles handles_open(tune_problem_options options) {
    options.struct_size = sizeof options;
    Handles handles = {0};
    assert_tune(tune_problem_open(&handles.problem, &options));
    assert_tune(tune_context_open(&handles.context, NULL));
    return handles;
}

void handles_close(Handles *handles) {
    tune_kernel_close(handles->kernel);
    tune_context_close(handles->context);
    tune_problem_close(handles->problem);
}

tune_status search_for(const tune_summary **out, const Handles *handles, int64_t trials) {
    tune_search_options options = TUNE_SEARCH_INIT;
    options.trials = trials;
    return tune_search(out, handles->context, handles->problem, &options);
}

int device_enter(void **state) {
    (void)state;
    unsetenv("TUNE_EMULATOR_GPU");
    CUcontext context;
    return cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context);
}

const void *upload(const void *host, size_t bytes) {
    CUdeviceptr address;
    assert_cuda(cuMemAlloc(&address, bytes));
    assert_cuda(cuMemcpyHtoD(address, host, bytes));
    return (const void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

void download(void *host, const void *address, size_t bytes) {
    assert_cuda(cuMemcpyDtoH(host, (uintptr_t)address, bytes));
    release(address);
}

void release(const void *address) {
    assert_cuda(cuMemFree((uintptr_t)address));
}
