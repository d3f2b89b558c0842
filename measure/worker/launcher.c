#include "measure/worker/launcher.h"

static tune_status load_tasks(Launcher *launcher, DeviceArena *arena) {
    const Executable *executable = launcher->executable;
    CpuModule module;
    TRY(cpu_module_open(&module, executable->cubin));
    VEC_PUSH(arena->host, &arena->cpu_modules, module);
    launcher->tasks = ARENA_ARRAY(arena->host, TeamTask *, executable->launch_count);
    for (int k = 0; k < executable->launch_count; k++)
        TRY(cpu_launch_prepare(&launcher->tasks[k], &module, &executable->launches[k]));
    return TUNE_OK;
}

tune_status launcher_load(Launcher *out, DeviceArena *arena, const Executable *executable) {
    const Device *device = arena->device;
    *out = (Launcher){device, executable,
                      ARENA_ARRAY(arena->host, LoadedKernel, executable->launch_count)};
    if (device->info.cpu)
        return load_tasks(out, arena);
    CUmodule module;
    TRY(device_load_module(&module, arena, executable->cubin, executable->ptx));
    for (int k = 0; k < executable->launch_count; k++)
        TRY(launch_prepare(&out->kernels[k], &device->driver, module, &executable->launches[k],
                           device->info.sm_count));
    return TUNE_OK;
}

static int64_t grid_width(const Launcher *launcher, int kernel, const CheckPlan *plan) {
    const Launch *launch = &launcher->executable->launches[kernel];
    int64_t planned = plan && launch->persistent_items ? plan->launches.items[kernel].clusters : 0;
    return planned ? planned * launch->cluster : launch_width(&launcher->kernels[kernel], launch);
}

int64_t launcher_blocks(const Launcher *launcher, int kernel, const CheckPlan *plan) {
    const Launch *launch = &launcher->executable->launches[kernel];
    return grid_width(launcher, kernel, plan) * launch->grid[1] * launch->grid[2];
}

static tune_status enqueue_kernel(const Launcher *launcher, int kernel, const Argument *arguments,
                                  const CheckPlan *plan) {
    const Device *device = launcher->device;
    if (device->info.cpu)
        return cpu_launch(device->team, launcher->tasks[kernel],
                          &launcher->executable->launches[kernel], arguments);
    if (plan && plan->settings.partial) {
        const LaunchPlan *chosen = &plan->launches.items[kernel];
        device->driver.emulator->select_blocks(plan->blocks.items + chosen->first_block,
                                               (size_t)chosen->block_count);
    }
    Launch launch = launcher->executable->launches[kernel];
    launch.grid[0] = grid_width(launcher, kernel, plan);
    return launch_enqueue(&device->driver, &launcher->kernels[kernel], &launch, arguments,
                          device->stream);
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
