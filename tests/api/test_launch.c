// Launches on the caller's context, stream and memory.
#include "tests/api/fixture.h"

#include <pthread.h>

enum { MOST_ROWS = 140, N = 64, K = 320, UNTOUCHED = 0xFFFF };

// The sums are small integers, which bf16 holds exactly.
static int element(int position) {
    return position % 7 == 0 ? 1 : position % 11 == 0 ? -1 : 0;
}

static uint16_t bf16_of(int value) {
    float number = (float)value;
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return (uint16_t)(bits >> 16);
}

typedef struct {
    Handles handles;
    tune_launcher *launcher;
    const void *arguments[3];
    int64_t rows;
    tune_launch_options launch;
} Product;

static void product_open(Product *product, const char *schedule) {
    Handles h = handles_open((tune_problem_options){
        .workload = "matmul_bf16", .shape = "16x64x320", .target = "h100", .dynamic = "M"});
    assert_tune(tune_kernel_open(&h.kernel, h.context, h.problem, schedule));
    static uint16_t values[MOST_ROWS * K], poison[MOST_ROWS * N];
    for (int i = 0; i < MOST_ROWS * K; i++)
        values[i] = bf16_of(element(i));
    memset(poison, 0xFF, sizeof poison);
    *product = (Product){.handles = h,
                         .arguments = {upload(values, sizeof values), upload(values, sizeof values),
                                       upload(poison, sizeof poison)},
                         .launch = {sizeof product->launch, .arguments = product->arguments,
                                    .argument_count = 3, .sizes = &product->rows}};
    assert_tune(tune_launcher_open(&product->launcher, h.kernel));
}

static void product_close(Product *product) {
    for (int i = 0; i < 3; i++)
        release(product->arguments[i]);
    tune_launcher_close(product->launcher);
    handles_close(&product->handles);
}

// Exactly the first `rows` rows have been written. Poisons them again.
static void assert_rows(const Product *product, int64_t rows) {
    static uint16_t c[MOST_ROWS * N];
    assert_cuda(cuMemcpyDtoH(c, (uintptr_t)product->arguments[2], sizeof c));
    assert_cuda(cuMemsetD8((uintptr_t)product->arguments[2], 0xFF, sizeof c));
    for (int i = 0; i < MOST_ROWS * N; i++) {
        int sum = 0;
        for (int k = 0; k < K; k++)
            sum += element(i / N * K + k) * element(k * N + i % N);
        if (c[i] != (i / N < rows ? bf16_of(sum) : UNTOUCHED))
            FAIL("with %d rows, C[%d, %d] is %#x", (int)rows, i / N, i % N, c[i]);
    }
}

static void launch_rows(Product *product, int64_t rows) {
    product->rows = rows;
    assert_tune(tune_launch(product->launcher, &product->launch));
    assert_rows(product, rows);
}

static size_t free_memory(void) {
    size_t free_bytes, total_bytes;
    assert_cuda(cuMemGetInfo(&free_bytes, &total_bytes));
    return free_bytes;
}

static void test_a_persistent_kernel_with_tensor_maps_serves_any_rows(void **state) {
    Product product;
    product_open(&product, test_read_source(*state, "examples/matmul-wgmma.schedule"));
    launch_rows(&product, 0);
    launch_rows(&product, 1);
    launch_rows(&product, MOST_ROWS);
    product_close(&product);
}

static void launch_through_a_graph(Product *product) {
    CUstream stream;
    CUgraph graph;
    CUgraphExec runnable;
    assert_cuda(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    product->launch.stream = stream;
    assert_cuda(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    assert_tune(tune_launch(product->launcher, &product->launch));
    assert_cuda(cuStreamEndCapture(stream, &graph));
    assert_rows(product, 0);
    assert_cuda(cuGraphInstantiateWithFlags(&runnable, graph, 0));
    assert_cuda(cuGraphLaunch(runnable, stream));
    assert_rows(product, product->rows);
    assert_cuda(cuGraphExecDestroy(runnable));
    assert_cuda(cuGraphDestroy(graph));
    assert_cuda(cuStreamDestroy(stream));
    product->launch.stream = NULL;
}

static void refuse_bad_launches(Product *product) {
    tune_launch_options bad = product->launch;
    bad.workspace_bytes--;
    assert_refused(tune_launch(product->launcher, &bad), TUNE_ERR_ARGUMENT, "kernel needs 1536");
    bad = product->launch;
    bad.argument_count = 2;
    assert_refused(tune_launch(product->launcher, &bad), TUNE_ERR_ARGUMENT, "takes 3 arguments");
    assert_refused(tune_launch(product->launcher, NULL), TUNE_ERR_ARGUMENT, "takes 3 arguments");
    const void *const *good = product->arguments;
    bad = product->launch;
    bad.arguments = (const void *[]){good[0], (const char *)good[1] + 2, good[2]};
    assert_refused(tune_launch(product->launcher, &bad), TUNE_ERR_ARGUMENT, "address of 'B'");
    bad.arguments = (const void *[]){NULL, good[1], good[2]};
    assert_refused(tune_launch(product->launcher, &bad), TUNE_ERR_ARGUMENT, "'A' is NULL");
    assert_rows(product, 0);
}

static void test_the_workspace_is_the_pools_or_the_callers(void **state) {
    Product product;
    product_open(&product, test_read_source(*state, "examples/matmul-split-k.schedule"));
    size_t free_before = free_memory();
    launch_rows(&product, 3);
    assert_int_equal(free_memory(), free_before);
    launch_through_a_graph(&product);

    float partial_sums[2 * 3 * N];
    memset(partial_sums, 0xFF, sizeof partial_sums);
    product.launch.workspace = (void *)upload(partial_sums, sizeof partial_sums);
    product.launch.workspace_bytes = sizeof partial_sums;
    refuse_bad_launches(&product);
    launch_rows(&product, 3);
    download(partial_sums, product.launch.workspace, sizeof partial_sums);
    for (size_t i = 0; i < COUNT_OF(partial_sums); i++)
        assert_true(partial_sums[i] > -K && partial_sums[i] < K);
    product_close(&product);
}

enum { THREADS = 4, LENGTH = 100 };

typedef struct {
    const tune_launcher *launcher;
    const void *x, *y;
    float offset;
    tune_status status;
    CUcontext context_after;
} Caller;

static void *launch_without_a_context(void *context) {
    Caller *caller = context;
    tune_launch_options launch = TUNE_LAUNCH_INIT;
    launch.arguments = (const void *[]){caller->x, &caller->offset, caller->y};
    launch.argument_count = 3;
    launch.sizes = (int64_t[]){LENGTH};
    caller->status = tune_launch(caller->launcher, &launch);
    cuCtxGetCurrent(&caller->context_after);
    return NULL;
}

static tune_launcher *open_launcher_in_the_current_context(tune_kernel *kernel) {
    CUcontext context;
    tune_launcher *launcher;
    assert_cuda(cuCtxPopCurrent(&context));
    assert_refused(tune_launcher_open(&launcher, kernel), TUNE_ERR_ARGUMENT, "no current CUDA");
    assert_cuda(cuCtxPushCurrent(context));
    assert_tune(tune_launcher_open(&launcher, kernel));
    return launcher;
}

static void test_threads_share_a_launcher_and_keep_their_contexts(void **state) {
    (void)state;
    Handles h = handles_open(
        (tune_problem_options){.source = affine_source, .target = "h100", .dynamic = "N"});
    assert_tune(tune_kernel_open(&h.kernel, h.context, h.problem, NULL));
    tune_launcher *launcher = open_launcher_in_the_current_context(h.kernel);
    float x[LENGTH], y[LENGTH];
    for (int i = 0; i < LENGTH; i++)
        x[i] = (float)(2 * i);
    Caller callers[THREADS];
    pthread_t threads[THREADS];
    for (int t = 0; t < THREADS; t++) {
        callers[t] = (Caller){launcher, upload(x, sizeof x), upload(x, sizeof x), (float)t};
        assert_int_equal(pthread_create(&threads[t], NULL, launch_without_a_context, &callers[t]),
                         0);
    }
    for (int t = 0; t < THREADS; t++) {
        pthread_join(threads[t], NULL);
        assert_int_equal(callers[t].status, TUNE_OK);
        assert_null(callers[t].context_after);
        download(y, callers[t].y, sizeof y);
        release(callers[t].x);
        for (int i = 0; i < LENGTH; i++)
            assert_true(y[i] == (float)(i + t));
    }
    tune_launcher_close(launcher);
    handles_close(&h);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(test_a_persistent_kernel_with_tensor_maps_serves_any_rows),
        ARENA_TEST(test_the_workspace_is_the_pools_or_the_callers),
        ARENA_TEST(test_threads_share_a_launcher_and_keep_their_contexts),
    };
    return cmocka_run_group_tests(tests, device_enter, NULL);
}
