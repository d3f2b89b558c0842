// What NVRTC makes of ordinary CUDA C, against the same computation on the host.
#include "codegen/nvrtc.h"
#include "tests/emulator/fixture.h"

#include <math.h>

enum { THREADS = 96 };

/// Runs `test(double *out)`, and returns the `rows` rows of THREADS values that it wrote.
static const double *run_source(Arena *arena, const char *source, size_t rows) {
    Target target;
    Image image;
    assert_ok(target_find(&target, "h100"));
    assert_ok(nvrtc_compile(&image, arena, source, &target));
    const Driver *driver = use_gpu("h100");
    CUmodule module;
    CUfunction function;
    CUdeviceptr out;
    size_t bytes = rows * THREADS * sizeof(double);
    assert_int_equal(driver->cuModuleLoadData(&module, image.cubin.data),
                     CUDA_ERROR_NO_BINARY_FOR_GPU);
    assert_ok(DRIVER_CALL(driver, cuModuleLoadData, &module, image.ptx));
    assert_cuda(driver->cuModuleGetFunction(&function, module, "test"));
    assert_cuda(driver->cuMemAlloc(&out, bytes));
    CUlaunchConfig config = {1, 1, 1, THREADS, 1, 1};
    assert_cuda(driver->cuLaunchKernelEx(&config, function, (void *[]){&out}, NULL));
    double *values = arena_alloc(arena, bytes);
    assert_ok(DRIVER_CALL(driver, cuMemcpyDtoH, values, out, bytes));
    assert_cuda(driver->cuModuleUnload(module));
    return values;
}

static void test_the_math_library(void **state) {
    static const struct {
        const char *name;
        double (*host)(double);
        double scale;
    } functions[] = {{"exp", exp, 1},      {"exp2", exp2, -1}, {"log", log, 1},
                     {"tanh", tanh, -0.2}, {"erf", erf, 0.2},  {"sqrt", sqrt, 1},
                     {"rint", rint, -1},   {"log1p", log1p, 1}};
    const char *source = "extern \"C\" __global__ void test(double *out) {"
                         "float x = (threadIdx.x + 1) * 0.125f;";
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        source =
            arena_printf(*state,
                         "%s { float y = x * (float)(%g); out[threadIdx.x] = %sf(y); out += 96;"
                         "out[threadIdx.x] = %s((double)y); out += 96; }",
                         source, functions[i].scale, functions[i].name, functions[i].name);
    source = arena_printf(*state, "%s out[threadIdx.x] = sinf(x * 1e9f); }", source);
    const double *got = run_source(*state, source, 2 * COUNT_OF(functions) + 1);
    for (size_t i = 0; i < 2 * COUNT_OF(functions); i++) {
        for (int t = 0; t < THREADS; t++, got++) {
            double want =
                functions[i / 2].host((float)(t + 1) * 0.125F * (float)functions[i / 2].scale);
            if (!(fabs(*got - want) <= fabs(want) * (i % 2 ? 1e-15 : 4e-7)))
                FAIL("%s, row %zu, thread %d: got %.17g, want %.17g", functions[i / 2].name, i, t,
                     *got, want);
        }
    }
    // So large an argument takes the path with a table in global memory and an array in local.
    for (int t = 0; t < THREADS; t++)
        assert_true(fabs(got[t] - sin((double)((float)(t + 1) * 0.125F * 1e9F))) < 4e-7);
}

/// Defines a function on the host, and its text for the device.
#define ON_BOTH(name, ...) static __VA_ARGS__ static const char name##_text[] = #__VA_ARGS__;

ON_BOTH(
    tangle, long long tangle(unsigned seed) {
        short table[23];
        long long wide = 0x123456789ABCDEF / (seed + 3);
        for (unsigned i = 0; i < 23; i++)
            table[i] = (short)((int)(i * seed % 1001) - 500);
        for (unsigned n = seed + 1; n != 1; n = n % 2 ? 3 * n + 1 : n / 2) {
            switch (n % 5) {
            case 0:
                wide = wide / (table[n % 23] | 1) + n;
                break;
            case 1:
                wide ^= (long long)((n << 7 | n >> 25) & 0xFF00FF);
                continue;
            case 3:
                table[n % 7] = (short)(wide % 977);
                break;
            default:
                wide -= wide >> (n & 15);
            }
            if (wide % 41 == 7)
                break;
        }
        return wide % 1000000007;
    })

static void test_divergent_integer_code(void **state) {
    const char *source = arena_printf(
        *state,
        "__device__ __forceinline__ %s extern \"C\" __global__ void test(double *out) {"
        "__shared__ long long results[96]; results[threadIdx.x] = tangle(threadIdx.x);"
        "__syncthreads(); out[threadIdx.x] = results[95 - threadIdx.x]; }",
        tangle_text);
    const double *got = run_source(*state, source, 1);
    for (unsigned t = 0; t < THREADS; t++)
        assert_int_equal((long long)got[t], tangle(95 - t));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(test_the_math_library),
        ARENA_TEST(test_divergent_integer_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
