#include "measure/worker/launcher.h"

#include <assert.h>

static CUlaunchConfig configure(const Device *device, const Launch *launch, int64_t grid_x) {
    return (CUlaunchConfig){.gridDimX = (unsigned)grid_x,
                            .gridDimY = (unsigned)launch->grid[1],
                            .gridDimZ = (unsigned)launch->grid[2],
                            .blockDimX = (unsigned)launch->threads,
                            .blockDimY = 1,
                            .blockDimZ = 1,
                            .sharedMemBytes = (unsigned)launch->shared_bytes,
                            .hStream = device->stream};
}

// The target's table cannot know that the groups of SMs which hold clusters are uneven.
static tune_status count_resident_clusters(int64_t *out, const Device *device, CUfunction function,
                                           const Launch *launch) {
    int count = 0;
    if (launch->cluster > 1) {
        CUlaunchConfig config = configure(device, launch, launch->grid[0]);
        TRY(DEVICE_CALL(device, cuOccupancyMaxActiveClusters, &count, function, &config));
    } else {
        TRY(DEVICE_CALL(device, cuOccupancyMaxActiveBlocksPerMultiprocessor, &count, function,
                        (int)launch->threads, (size_t)launch->shared_bytes));
        count *= device->info.sm_count;
    }
    if (count < 1)
        return error_set(TUNE_ERR_DEVICE, "not one cluster of kernel '%s' fits on the %s",
                         launch->name, device->info.name);
    *out = min_i64(count, min_i64(launch->grid[0] / launch->cluster, launch->persistent_items));
    return TUNE_OK;
}

tune_status launcher_load(Launcher *out, DeviceArena *arena, const Executable *executable) {
    const Device *device = arena->device;
    *out = (Launcher){device, executable,
                      ARENA_ARRAY(arena->host, CUfunction, executable->launch_count),
                      ARENA_ARRAY(arena->host, int64_t, executable->launch_count)};
    CUmodule module;
    TRY(device_load_module(&module, arena, executable->cubin, executable->ptx));
    for (int k = 0; k < executable->launch_count; k++) {
        const Launch *launch = &executable->launches[k];
        TRY(DEVICE_CALL(device, cuModuleGetFunction, &out->functions[k], module, launch->name));
        TRY(DEVICE_CALL(device, cuFuncSetAttribute, out->functions[k],
                        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                        (int)launch->shared_bytes));
        if (launch->persistent_items)
            TRY(count_resident_clusters(&out->resident_clusters[k], device, out->functions[k],
                                        launch));
    }
    return TUNE_OK;
}

// Plain copies only move bits, and zero is the same bits in every type.
static CUtensorMapDataType map_element_type(Type type) {
    switch (type_bits(type)) {
    case 8:
        return CU_TENSOR_MAP_DATA_TYPE_UINT8;
    case 16:
        return CU_TENSOR_MAP_DATA_TYPE_UINT16;
    case 32:
        return CU_TENSOR_MAP_DATA_TYPE_UINT32;
    default:
        assert(type_bits(type) == 64);
        return CU_TENSOR_MAP_DATA_TYPE_UINT64;
    }
}

static CUtensorMapSwizzle map_swizzle(int bytes) {
    return bytes == 128  ? CU_TENSOR_MAP_SWIZZLE_128B
           : bytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
           : bytes == 32 ? CU_TENSOR_MAP_SWIZZLE_32B
                         : CU_TENSOR_MAP_SWIZZLE_NONE;
}

static tune_status encode_map(CUtensorMap *out, const Device *device, const TensorMap *map,
                              Argument address) {
    cuuint64_t extents[TENSOR_MAP_MAX_RANK], strides[TENSOR_MAP_MAX_RANK] = {0};
    cuuint32_t box[TENSOR_MAP_MAX_RANK], element_strides[TENSOR_MAP_MAX_RANK];
    for (int dim = 0; dim < map->rank; dim++) {
        extents[dim] = (cuuint64_t)map->extents[dim];
        box[dim] = (cuuint32_t)map->box[dim];
        element_strides[dim] = 1;
        if (dim > 0)
            strides[dim - 1] = (cuuint64_t)map->stride_bytes[dim - 1];
    }
    return DEVICE_CALL(device, cuTensorMapEncodeTiled, out, map_element_type(map->type),
                       (cuuint32_t)map->rank, device_pointer(address), extents, strides, box,
                       element_strides, CU_TENSOR_MAP_INTERLEAVE_NONE,
                       map_swizzle(map->swizzle_bytes), CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                       CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

static int64_t grid_width(const Launcher *launcher, int kernel, const CheckPlan *plan) {
    const Launch *launch = &launcher->executable->launches[kernel];
    if (!launch->persistent_items)
        return launch->grid[0];
    int64_t planned = plan ? plan->launches.items[kernel].clusters : 0;
    return (planned ? planned : launcher->resident_clusters[kernel]) * launch->cluster;
}

int64_t launcher_blocks(const Launcher *launcher, int kernel, const CheckPlan *plan) {
    const Launch *launch = &launcher->executable->launches[kernel];
    return grid_width(launcher, kernel, plan) * launch->grid[1] * launch->grid[2];
}

static tune_status enqueue_kernel(const Launcher *launcher, int kernel, const Argument *arguments,
                                  const CheckPlan *plan) {
    const Device *device = launcher->device;
    const Launch *launch = &launcher->executable->launches[kernel];
    CUtensorMap maps[MAX_TENSOR_MAPS];
    void *parameters[MAX_KERNEL_TENSORS + MAX_DYNAMIC_SIZES + MAX_TENSOR_MAPS], **next = parameters;
    // Of a scalar or a size the driver reads the first bytes, which are its low ones.
    for (int i = 0; i < launch->tensor_count; i++)
        *next++ = (void *)&arguments[launch->tensors[i]];
    for (int i = 0; i < launch->size_count; i++)
        *next++ = (void *)&launch->sizes[i];
    for (int i = 0; i < launch->map_count; i++) {
        TRY(encode_map(&maps[i], device, &launch->maps[i], arguments[launch->maps[i].tensor]));
        *next++ = &maps[i];
    }
    if (plan && plan->settings.partial) {
        const LaunchPlan *chosen = &plan->launches.items[kernel];
        device->driver.emulator->select_blocks(plan->blocks.items + chosen->first_block,
                                               (size_t)chosen->block_count);
    }
    CUlaunchConfig config = configure(device, launch, grid_width(launcher, kernel, plan));
    return DEVICE_CALL(device, cuLaunchKernelEx, &config, launcher->functions[kernel], parameters,
                       NULL);
}

tune_status launcher_enqueue(const Launcher *launcher, const Argument *arguments,
                             const CheckPlan *plan) {
    for (int kernel = 0; kernel < launcher->executable->launch_count; kernel++)
        TRY(enqueue_kernel(launcher, kernel, arguments, plan));
    return TUNE_OK;
}

tune_status launcher_run(const Launcher *launcher, const Argument *arguments,
                         const CheckPlan *plan) {
    const Device *device = launcher->device;
    device_set_deadline(device, device_timeout_ms(device, launcher->executable->problem),
                        TUNE_ERR_DEVICE, "the kernel");
    TRY(launcher_enqueue(launcher, arguments, plan));
    return device_finish(device);
}
