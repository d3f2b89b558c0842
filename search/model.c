// From counted work to time.
//
// A block alone on an SM is held up by its busiest unit and by the latencies that it cannot hide.
// Blocks that share an SM hide each other's latencies until one unit is full. The grid runs in
// waves of such blocks, and can never beat the time that memory needs for its bytes. Wherever two
// limits meet they are joined smoothly, since nothing on a GPU overlaps perfectly.
//
// The constants are round figures, and none is fitted to a measurement of ours. bench/ladder.c
// compares the result with published kernels.
#include "search/model.h"

#include "ir/footprint.h"
#include "search/cpu_model.h"
#include "search/work.h"

#include <math.h>

// In cycles.
enum {
    LOAD_LATENCY = 800,
    SHARED_LATENCY = 30,
    BARRIER = 40,
    BLOCK_START = 900,
    WGMMA_DRAIN = 100
};

static const double LAUNCH_US = 2;
static const double SUSTAINED_TENSOR_RATE = 0.9, SUSTAINED_MEMORY_RATE = 0.9;
static const double SM_PORT_BYTES = 64; // The most that one SM moves to or from L2 in a cycle.
static const double SCHEDULERS = 4;

typedef enum { TENSOR_CORES, ISSUE, SHARED_MEMORY, L2, UNIT_COUNT } Unit;

static const char *const unit_names[UNIT_COUNT] = {"tensor cores", "instruction issue",
                                                   "shared memory", "L2 bandwidth"};

// In cycles of one SM.
typedef struct {
    double busy[UNIT_COUNT];
    double alone;
} Cost;

typedef struct {
    const Target *target;
    const Kernel *kernel;
    Work work;
    double l2_bytes_per_cycle; // One SM's share.
} Model;

static double smooth_max(double a, double b) {
    double a2 = a * a, b2 = b * b;
    return sqrt(sqrt(a2 * a2 + b2 * b2));
}

static double per_sm_cycle(const Target *target, double per_second) {
    return per_second / target->clock_hz / target->sm_count;
}

static Cost phase_cost(const Model *model, const Phase *phase) {
    const Target *target = model->target;
    double tensor_flops = model->work.uses_wgmma ? target->tensor_flops : target->mma_sync_flops;
    double f32_rate = per_sm_cycle(target, target->f32_flops) / (2 * WARP_THREADS);
    Cost cost = {{
        [TENSOR_CORES] =
            phase->matrix_flops / per_sm_cycle(target, tensor_flops * SUSTAINED_TENSOR_RATE),
        [ISSUE] = smooth_max(phase->instructions / SCHEDULERS, phase->f32_instructions / f32_rate),
        [SHARED_MEMORY] = phase->wavefronts,
        [L2] = (phase->loaded_bytes + 2 * phase->stored_bytes) / model->l2_bytes_per_cycle,
    }};

    // Each warp has one scheduler and its tensor core, and alone issues only every other cycle.
    double warps = (double)ceil_div(model->kernel->tile_threads, WARP_THREADS);
    double tensor = cost.busy[TENSOR_CORES] * fmax(1, SCHEDULERS / warps);
    double issue = cost.busy[ISSUE] * fmax(1, 2 * SCHEDULERS / warps);
    double stalls = phase->barriers * BARRIER +
                    phase->shared_waits * SHARED_LATENCY / fmax(1, warps / SCHEDULERS);
    if (model->work.drains_wgmma && phase->matrix_flops > 0)
        stalls += phase->load_rounds * WGMMA_DRAIN;
    double compute = smooth_max(smooth_max(tensor, issue), cost.busy[SHARED_MEMORY]) + stalls;
    double transfer = cost.busy[L2] - 2 * phase->bulk_stored_bytes / model->l2_bytes_per_cycle;
    double waiting = phase->load_rounds * LOAD_LATENCY + transfer;
    cost.alone = phase->rounds_ahead == 0
                     ? compute + waiting
                     : smooth_max(compute, fmax(transfer, waiting / phase->rounds_ahead));
    return cost;
}

static Cost item_cost(const Model *model) {
    const Kernel *kernel = model->kernel;
    Cost reducing = phase_cost(model, &model->work.reducing),
         rest = phase_cost(model, &model->work.rest);
    Cost item = {.alone = reducing.alone + rest.alone};
    for (Unit unit = 0; unit < UNIT_COUNT; unit++)
        item.busy[unit] = reducing.busy[unit] + rest.busy[unit];
    // A producer fills the pipeline for the next item under this one's epilogue.
    bool has_producer = kernel->launch.threads > kernel->tile_threads;
    if (!kernel->launch.persistent_items)
        item.alone += BLOCK_START;
    if (model->work.reducing.rounds_ahead && !(has_producer && kernel->launch.persistent_items))
        item.alone += LOAD_LATENCY;
    // A thread that starts the loads between its products holds up its whole warpgroup.
    if (kernel->launch.map_count && !has_producer)
        item.alone += model->work.reducing.load_rounds * BARRIER * 2;
    return item;
}

static Unit busiest(const Cost *cost) {
    Unit found = 0;
    for (Unit unit = 0; unit < UNIT_COUNT; unit++)
        found = cost->busy[unit] > cost->busy[found] ? unit : found;
    return found;
}

static double shared_by(const Cost *cost, double blocks) {
    double busy = 0;
    for (Unit unit = 0; unit < UNIT_COUNT; unit++)
        busy = smooth_max(busy, cost->busy[unit]);
    double alone = fmax(cost->alone, busy);
    return sqrt(sqrt(pow(alone, 4) + (pow(blocks, 4) - 1) * pow(busy, 4)));
}

static double grid_cycles(const Model *model, const Cost *item, int64_t blocks) {
    const Kernel *kernel = model->kernel;
    int64_t per_sm = ceil_div(blocks, model->target->sm_count), resident = kernel->blocks_per_sm;
    int64_t full_waves = per_sm / resident, left = per_sm % resident;
    double cycles = (double)full_waves * shared_by(item, (double)resident) +
                    (left ? shared_by(item, (double)left) : 0);
    // Consumers that alternate hide every epilogue but the last, at the price of handing over.
    if (kernel->turn->hi > 0 && resident == 1) {
        double epilogue = phase_cost(model, &model->work.rest).alone,
               products = item->alone - epilogue;
        cycles = (double)per_sm * (smooth_max(products, item->alone / 2) + BARRIER) + epilogue;
    }
    return cycles + (kernel->launch.persistent_items ? BLOCK_START + LOAD_LATENCY : 0);
}

// What does not fit in L2 is read again by every wave that needs it.
static double memory_bytes(const Model *model, const Program *program) {
    const Kernel *kernel = model->kernel;
    int64_t items = kernel_work_items(kernel);
    int64_t wave =
        max_i64(model->target->sm_count * kernel->blocks_per_sm / kernel->launch.cluster, 1);
    double read = kernel_touched_bytes(program, kernel, items, false),
           usable = model->target->l2_bytes / 2;
    if (read > usable && wave < items) {
        double requested = (model->work.reducing.loaded_bytes + model->work.rest.loaded_bytes) *
                           (double)(items * kernel->launch.cluster);
        double by_waves = fmin(requested, kernel_touched_bytes(program, kernel, wave, false) *
                                              (double)items / (double)wave);
        read += fmax(0, by_waves - read) * (1 - 0.5 * usable / read);
    }
    return read + kernel_touched_bytes(program, kernel, items, true);
}

static Estimate kernel_estimate(const Program *program, const Kernel *kernel,
                                const Target *target) {
    int64_t blocks = kernel_work_items(kernel) * kernel->launch.cluster;
    double active_share = fmin(1, (double)blocks / target->sm_count);
    Model model = {
        target, kernel, work_count(program->arena, kernel),
        fmin(SM_PORT_BYTES, per_sm_cycle(target, target->l2_bytes_per_s) / active_share)};
    Cost item = item_cost(&model);
    double on_chip_s = grid_cycles(&model, &item, blocks) / target->clock_hz;
    double memory_s =
        memory_bytes(&model, program) / (target->memory_bytes_per_s * SUSTAINED_MEMORY_RATE);
    Unit unit = busiest(&item);
    bool is_full =
        item.busy[unit] * (double)blocks / target->sm_count > on_chip_s * target->clock_hz / 3;
    return (Estimate){LAUNCH_US + 1e6 * smooth_max(on_chip_s, memory_s),
                      memory_s > on_chip_s ? "memory bandwidth"
                      : is_full            ? unit_names[unit]
                                           : "latency"};
}

Estimate model_estimate(const Program *program, const Target *target) {
    Estimate total = {0};
    double longest = 0;
    for (int i = 0; i < program->kernels.count; i++) {
        Estimate kernel = (target->cpu ? cpu_model_estimate : kernel_estimate)(
            program, &program->kernels.items[i], target);
        total.time_us += kernel.time_us;
        total.bound = kernel.time_us > longest ? kernel.bound : total.bound;
        longest = fmax(longest, kernel.time_us);
    }
    return total;
}
