// What we ask of cuBLASLt is the workload's product, in every layout.
#include "measure/worker/cublas.h"
#include "tests/support/test.h"
#include "workload/workload.h"

#include <dlfcn.h>
#include <math.h>

enum { BATCH = 2, M = 3, N = 5, K = 7, PITCH = 9, ELEMENTS = BATCH * PITCH * PITCH };

static const Problem *make_problem(Arena *arena, bool a_transposed, bool b_transposed) {
    const char *text =
        arena_printf(arena,
                     "size Z = 2, M = 3, N = 5, K = 7\n"
                     "input B[Z, %s] pitch 9: f32\n"
                     "input A[Z, %s] pitch 9: f32\n"
                     "output C[z < Z, i < M, j < N] pitch 9 = sum(k < K, A[z, %s] * B[z, %s])\n",
                     b_transposed ? "N, K" : "K, N", a_transposed ? "K, M" : "M, K",
                     a_transposed ? "k, i" : "i, k", b_transposed ? "j, k" : "k, j");
    const Workload *workload;
    const Problem *problem;
    assert_ok(workload_parse(&workload, arena, "test", "workload", (Bytes){text, strlen(text)}));
    assert_ok(workload_bind(&problem, arena, workload, NULL));
    return problem;
}

static void assert_product(const Stopwatch *stopwatch, bool a_transposed, bool b_transposed) {
    float tensors[3][ELEMENTS] = {0}, *b = tensors[0], *a = tensors[1], *c = tensors[2];
    for (int i = 0; i < 3; i++)
        assert_ok(device_download(stopwatch->arena.device, tensors[i], stopwatch->parameters[i],
                                  buffer_bytes(stopwatch->problem->parameters.items[i])));
    for (int element = 0; element < BATCH * M * N; element++) {
        int z = element / (M * N), i = element / N % M, j = element % N;
        float sum = 0;
        for (int k = 0; k < K; k++)
            sum += a[a_transposed ? (z * K + k) * PITCH + i : (z * M + i) * PITCH + k] *
                   b[b_transposed ? (z * N + j) * PITCH + k : (z * K + k) * PITCH + j];
        assert_true(sum != 0 && fabsf(c[(z * M + i) * PITCH + j] - sum) < 1e-4F);
    }
}

static void test_the_library_computes_the_product_with_its_fastest_algorithm(void **state) {
    assert_non_null(dlopen(STAND_IN_PATH, RTLD_NOW)); // From now on its soname finds it.
    static Device device; // Open for the rest of the process, as is the library.
    assert_ok(device_open(&device, &(WorkerSetup){.device = DEVICE_REHEARSAL, .gpu = "t4"},
                          driver_emulator_path(*state)));
    Stopwatch stopwatch = {.arena = device_arena_new(&device)};
    DeviceArena scratch = device_arena_new(&device);
    static Cublas cublas;
    for (int layouts = 0; layouts < 4; layouts++) {
        bool a_transposed = layouts & 1, b_transposed = layouts & 2;
        Contestant library;
        assert_ok(stopwatch_prepare(&stopwatch, make_problem(*state, a_transposed, b_transposed)));
        assert_ok(cublas_contestant(&library, &cublas, &stopwatch, &scratch, true));
        device.driver.emulator->reset();
        assert_ok(library.enqueue(library.context, stopwatch.parameters));
        assert_product(&stopwatch, a_transposed, b_transposed);
        EmulatorCounters counters;
        device.driver.emulator->read_counters(&counters);
        assert_int_equal(counters.launches, 1);
    }
    device_arena_free(&scratch);
    device_arena_free(&stopwatch.arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(test_the_library_computes_the_product_with_its_fastest_algorithm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
