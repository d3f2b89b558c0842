#include "target/target.h"

#include "base/suggest.h"

#include <string.h>
#include <strings.h>

// The bandwidth of L2 is in no data sheet; these are round figures for the model. The H100's is
// what published kernels with small tiles imply, in which neighbouring SMs' requests are merged.
static const struct {
    const char *name, *device_name, *arch;
    int sm, sm_count, shared_kb_per_sm, threads_per_sm, blocks_per_sm;
    double l2_mb, memory_gb_per_s, l2_gb_per_s, clock_mhz, tensor_tflops, f32_tflops;
} gpus[] = {
    {"t4", "Tesla T4", "sm_75", 75, 40, 64, 1024, 16, 4, 320, 1300, 1590, 65, 8.1},
    {"rtx2080ti", "RTX 2080 Ti", "sm_75", 75, 68, 64, 1024, 16, 5.5, 616, 2000, 1545, 54, 13.4},
    {"a100", "A100", "sm_80", 80, 108, 164, 2048, 32, 40, 1555, 4000, 1410, 312, 19.5},
    {"rtx3090ti", "RTX 3090 Ti", "sm_86", 86, 84, 100, 1536, 16, 6, 1008, 2600, 1860, 80, 40},
    {"l4", "L4", "sm_89", 89, 58, 100, 1536, 24, 48, 300, 2000, 2040, 121, 30.3},
    {"l40s", "L40S", "sm_89", 89, 142, 100, 1536, 24, 96, 864, 5000, 2520, 362, 91.6},
    {"rtx4090", "RTX 4090", "sm_89", 89, 128, 100, 1536, 24, 72, 1008, 5000, 2520, 165, 82.6},
    {"h100", "H100", "sm_90a", 90, 132, 228, 2048, 32, 50, 3350, 10500, 1830, 989, 62},
    {"h200", "H200", "sm_90a", 90, 132, 228, 2048, 32, 50, 4800, 10500, 1830, 989, 62},
    {"b200", "B200", "sm_100a", 100, 148, 228, 2048, 32, 126, 8000, 14000, 1860, 2250, 70},
    {"rtx5090", "RTX 5090", "sm_120", 120, 170, 100, 1536, 24, 96, 1792, 7000, 2410, 210, 105},
};

// An architecture borrows the figures of one of its GPUs.
static const char *const representatives[] = {"t4",   "a100", "rtx3090ti", "rtx4090",
                                              "h100", "b200", "rtx5090"};

// From sm_80 on, the system keeps this much shared memory of every block.
static int reserved_shared_bytes(int sm) {
    return sm >= 80 ? 1024 : 0;
}

// From published kernels: the GPUs with wgmma or tcgen05 keep their full rate for those.
static double mma_sync_share(int sm) {
    return sm == 90 ? 0.6 : sm == 100 ? 0.25 : 1;
}

static Target gpu_at(size_t i) {
    return (Target){
        .name = gpus[i].name,
        .gpu = gpus[i].name,
        .arch = gpus[i].arch,
        .sm = gpus[i].sm,
        .sm_count = gpus[i].sm_count,
        .shared_bytes_per_block =
            gpus[i].shared_kb_per_sm * 1024 - reserved_shared_bytes(gpus[i].sm),
        .shared_bytes_per_sm = gpus[i].shared_kb_per_sm * 1024,
        .threads_per_sm = gpus[i].threads_per_sm,
        .blocks_per_sm = gpus[i].blocks_per_sm,
        .l2_bytes = gpus[i].l2_mb * 1024 * 1024,
        .memory_bytes_per_s = gpus[i].memory_gb_per_s * 1e9,
        .l2_bytes_per_s = gpus[i].l2_gb_per_s * 1e9,
        .clock_hz = gpus[i].clock_mhz * 1e6,
        .tensor_flops = gpus[i].tensor_tflops * 1e12,
        .mma_sync_flops = gpus[i].tensor_tflops * 1e12 * mma_sync_share(gpus[i].sm),
        .f32_flops = gpus[i].f32_tflops * 1e12,
    };
}

bool target_at(Target *out, size_t index) {
    if (index < COUNT_OF(gpus)) {
        *out = gpu_at(index);
        return true;
    }
    index -= COUNT_OF(gpus);
    if (index >= COUNT_OF(representatives) || target_find(out, representatives[index]) != TUNE_OK)
        return false;
    out->name = out->arch;
    return true;
}

tune_status target_find(Target *out, const char *name) {
    if (strcasecmp(name, "cpu") == 0) {
        *out = target_cpu(0);
        return TUNE_OK;
    }
    Suggestion nearest = {.typed = name};
    suggest_consider(&nearest, "cpu");
    for (size_t i = 0; target_at(out, i); i++) {
        // Drivers and most people leave out the "a" of sm_90a.
        bool is_short_form = out->name == out->arch && strlen(name) + 1 == strlen(out->name) &&
                             out->name[strlen(name)] == 'a' &&
                             strncasecmp(out->name, name, strlen(name)) == 0;
        if (is_short_form || strcasecmp(out->name, name) == 0)
            return TUNE_OK;
        suggest_consider(&nearest, out->name);
    }
    const char *hint = suggest_hint(&nearest);
    return error_set(TUNE_ERR_ARGUMENT, "unknown target '%s'%s", name,
                     hint[0] ? hint : "; `tune list targets` shows them");
}

tune_status target_for_device(Target *out, const char *device_name, int major, int minor,
                              int sm_count) {
    int sm = major * 10 + minor;
    for (size_t i = 0; target_at(out, i); i++) {
        if (out->sm != sm)
            continue;
        if (i >= COUNT_OF(gpus)) {
            double share = (double)sm_count / out->sm_count;
            out->sm_count = sm_count;
            out->tensor_flops *= share;
            out->mma_sync_flops *= share;
            out->f32_flops *= share;
            return TUNE_OK;
        }
        if (out->sm_count == sm_count && strstr(device_name, gpus[i].device_name))
            return TUNE_OK;
    }
    return error_set(TUNE_ERR_UNAVAILABLE,
                     "%s has compute capability %d.%d, which tune does not know; `tune list "
                     "targets` shows those that it does",
                     device_name, major, minor);
}

const char *target_device_name(const Target *target) {
    for (size_t i = 0; i < COUNT_OF(gpus); i++)
        if (strcmp(gpus[i].name, target->name) == 0)
            return gpus[i].device_name;
    return "";
}

bool target_has_bf16(const Target *target) {
    return target->sm >= 80;
}

bool target_has_async_copy(const Target *target) {
    return target->sm >= 80;
}

bool target_has_bulk_copy(const Target *target) {
    return target->sm >= 90;
}

bool target_has_warpgroups(const Target *target) {
    return target->sm == 90;
}

// The register file is four quarters, each of which gives whole warps multiples of 8 per thread.
enum { QUARTERS = 4, REGISTER_UNIT = 8 };

int64_t target_resident_blocks(const Target *target, int64_t threads, int64_t shared_bytes,
                               int64_t registers) {
    int64_t warps = ceil_div(threads, WARP_THREADS);
    int64_t shared_taken =
        round_up(shared_bytes + reserved_shared_bytes(target->sm), target->sm >= 80 ? 128 : 256);
    int64_t warps_by_registers =
        QUARTERS * (SM_REGISTERS / QUARTERS / (WARP_THREADS * round_up(registers, REGISTER_UNIT)));
    int64_t blocks = min_i64(target->blocks_per_sm, warps_by_registers / warps);
    blocks = min_i64(blocks, target->threads_per_sm / WARP_THREADS / warps);
    return shared_taken ? min_i64(blocks, target->shared_bytes_per_sm / shared_taken) : blocks;
}

int64_t target_register_limit(int64_t threads, int64_t blocks) {
    int64_t warps_per_quarter = ceil_div(ceil_div(threads, WARP_THREADS) * blocks, QUARTERS);
    int64_t registers = SM_REGISTERS / QUARTERS / WARP_THREADS / warps_per_quarter;
    return min_i64(registers / REGISTER_UNIT * REGISTER_UNIT, MAX_THREAD_REGISTERS);
}
