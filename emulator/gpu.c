#include "emulator/gpu.h"

#include "base/suggest.h"

#include <string.h>

static const Gpu gpus[] = {
    {"t4", "Tesla T4", 75, 40, 64, 1024, 16, 4096, 16, 1590, 5001, 256},
    {"rtx2080ti", "NVIDIA GeForce RTX 2080 Ti", 75, 68, 64, 1024, 16, 5632, 11, 1545, 7000, 352},
    {"a100", "NVIDIA A100-SXM4-80GB", 80, 108, 164, 2048, 32, 40960, 80, 1410, 1593, 5120},
    {"rtx3090ti", "NVIDIA GeForce RTX 3090 Ti", 86, 84, 100, 1536, 16, 6144, 24, 1860, 10501, 384},
    {"l4", "NVIDIA L4", 89, 58, 100, 1536, 24, 49152, 24, 2040, 6251, 192},
    {"l40s", "NVIDIA L40S", 89, 142, 100, 1536, 24, 98304, 48, 2520, 9001, 384},
    {"rtx4090", "NVIDIA GeForce RTX 4090", 89, 128, 100, 1536, 24, 73728, 24, 2520, 10501, 384},
    {"h100", "NVIDIA H100 80GB HBM3", 90, 132, 228, 2048, 32, 51200, 80, 1980, 2619, 5120},
    {"h200", "NVIDIA H200", 90, 132, 228, 2048, 32, 51200, 141, 1980, 3201, 6016},
    {"b200", "NVIDIA B200", 100, 148, 228, 2048, 32, 129024, 180, 1965, 3996, 7680},
    {"rtx5090", "NVIDIA GeForce RTX 5090", 120, 170, 100, 1536, 24, 98304, 32, 2407, 14001, 512},
};

const Gpu *gpu_named(const char *key) {
    Suggestion nearest = {.typed = key};
    for (size_t i = 0; i < COUNT_OF(gpus); i++) {
        if (strcmp(gpus[i].key, key) == 0)
            return &gpus[i];
        suggest_consider(&nearest, gpus[i].key);
    }
    error_format("TUNE_EMULATOR_GPU names the unknown GPU '%s'%s", key, suggest_hint(&nearest));
    return NULL;
}
