// An application whose kernels were tuned earlier, and are replayed from replayed_kernels.jsonl
// when it is built. It needs only the CUDA driver. The log came from:
//   tune --workload linear_bf16 --shape M=16,N=256,K=192 --dynamic M --target h100
//   (the same with M=256, and both with --target a100)
//   tune export --best > replayed_kernels.jsonl
#include "device.h"
#include "linear.h"

enum { MOST_ROWS = 200, N = 256, K = 192 };

static void compare(const uint16_t *y, int rows) {
    for (int i = 0; i < rows * N; i++) {
        int sum = 0;
        for (int k = 0; k < K; k++)
            sum += sample(0, i / N * K + k) * sample(1, i % N * K + k);
        if (y[i] != to_bf16((float)sum))
            fail("linear", "its product is wrong");
    }
    printf("M = %d: all %d results are right.\n", rows, rows * N);
}

int main(void) {
    static uint16_t x[MOST_ROWS * K], w[N * K], y[MOST_ROWS * N];
    for (int i = 0; i < MOST_ROWS * K; i++)
        x[i] = to_bf16((float)sample(0, i));
    for (int i = 0; i < N * K; i++)
        w[i] = to_bf16((float)sample(1, i));
    CUstream stream = open_device();
    CUdeviceptr x_address = upload(x, sizeof x), w_address = upload(w, sizeof w),
                y_address = upload(y, sizeof y);

    const int batches[] = {1, 37, MOST_ROWS};
    for (int i = 0; i < 3; i++) {
        CUDA(linear(stream, x_address, w_address, y_address, batches[i]));
        download(y, y_address, sizeof y, stream);
        compare(y, batches[i]);
    }
    return 0;
}
