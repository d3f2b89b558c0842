#include "measure/worker/stopwatch.h"

#include "measure/worker/tensors.h"

#include <math.h>
#include <string.h>

enum {
    L2_MULTIPLE = 3, // What it takes to push everything out of a cache that is not quite LRU.
    MOST_SETS = 64,
    MOST_LAUNCHES = 1024,
    SET_ALIGNMENT = 1024,
    GENERATED_BYTES = 8 << 20,
    WARM_UP_SPANS = 2,
};

static const double event_resolution_us = 0.5;

static const Argument *set_at(const Stopwatch *stopwatch, int64_t set) {
    return &stopwatch->parameters[set * stopwatch->problem->parameters.count];
}

// Generates some whole rows and repeats them on the device, which is far quicker than the host.
static tune_status fill_randomly(const Device *device, Argument address, const Inputs *inputs,
                                 int parameter, const Layout *layout) {
    int64_t eight_rows_bytes = layout->pitch * type_bits(layout->type);
    int64_t filled = min_i64(round_up(GENERATED_BYTES, eight_rows_bytes), layout->bytes);
    TRY(tensor_generate(device, address, inputs, parameter, filled));
    for (; filled < layout->bytes; filled *= 2)
        TRY(device_copy(device, address + (Argument)filled, address,
                        min_i64(filled, layout->bytes - filled)));
    return TUNE_OK;
}

static tune_status make_sets(Stopwatch *stopwatch, const Inputs *inputs, int parameter) {
    const Device *device = stopwatch->arena.device;
    const Problem *problem = stopwatch->problem;
    Layout layout = layout_of(problem->parameters.items[parameter]);
    int64_t stride = layout.role == ROLE_SCALAR ? 0 : round_up(layout.bytes, SET_ALIGNMENT);
    CUdeviceptr first = 0;
    if (layout.role == ROLE_SCALAR)
        first = tensor_scalar(inputs, parameter, &layout);
    else
        TRY(device_allocate(&first, &stopwatch->arena, stride * stopwatch->sets));
    if (layout.role == ROLE_INPUT)
        TRY(fill_randomly(device, first, inputs, parameter, &layout));
    for (int set = 0; set < stopwatch->sets; set++) {
        Argument argument = first + (Argument)(set * stride);
        stopwatch->parameters[set * problem->parameters.count + parameter] = argument;
        if (set > 0 && layout.role == ROLE_INPUT)
            TRY(device_copy(device, argument, first, layout.bytes));
    }
    return TUNE_OK;
}

static tune_status make_buffers(Stopwatch *stopwatch) {
    Device *device = stopwatch->arena.device;
    int count = stopwatch->problem->parameters.count;
    int64_t set_bytes = tensors_parameter_bytes(stopwatch->problem);
    int64_t overflow_bytes = L2_MULTIPLE * device->info.l2_bytes;
    int64_t needed = max_i64(ceil_div(overflow_bytes, set_bytes), 1);
    // Flushing a cpu's caches takes a thousand times as long as so small a problem.
    stopwatch->stays_warm = device->info.cpu && needed > MOST_SETS;
    needed = stopwatch->stays_warm ? 1 : needed;
    stopwatch->sets = (int)min_i64(needed, MOST_SETS);
    stopwatch->parameters = ARENA_ARRAY(stopwatch->arena.host, Argument, stopwatch->sets * count);
    TRY(device_require_memory(device, set_bytes * stopwatch->sets, TUNE_ERR_UNAVAILABLE,
                              "timing the problem"));
    const Inputs *inputs =
        inputs_new(stopwatch->arena.host, stopwatch->problem, INPUTS_FOR_TIMING, 0);
    for (int i = 0; i < count; i++)
        TRY(make_sets(stopwatch, inputs, i));
    if (needed > MOST_SETS)
        TRY(device_allocate(&stopwatch->flush, &stopwatch->arena, overflow_bytes));
    return TUNE_OK;
}

tune_status stopwatch_prepare(Stopwatch *stopwatch, const Problem *problem) {
    if (stopwatch->problem == problem)
        return TUNE_OK;
    stopwatch_release(stopwatch);
    stopwatch->problem = problem;
    tune_status status = make_buffers(stopwatch);
    if (status != TUNE_OK)
        stopwatch_release(stopwatch);
    return status == TUNE_ERR_DEVICE ? TUNE_ERR_UNAVAILABLE : status; // No kernel has run.
}

void stopwatch_release(Stopwatch *stopwatch) {
    device_arena_reset(&stopwatch->arena);
    *stopwatch = (Stopwatch){.arena = stopwatch->arena};
}

// One call's state.
typedef struct {
    Stopwatch *stopwatch;
    DeviceArena *scratch;
    const Device *device;
    TimingSettings settings;
    CacheMode cache;
    int64_t sets; // That take turns.
} Race;

// A contestant's launches between two events: a graph of many, or a single one. A cpu needs no
// graph for many.
typedef struct {
    const Contestant *contestant;
    CUgraphExec graph;
    int64_t launches;
    double expected_us;
} Batch;

typedef struct {
    CUevent start, end;
} Interval;

static tune_status enqueue_batch(Race *race, const Batch *batch) {
    if (batch->graph)
        return DEVICE_CALL(race->device, cuGraphLaunch, batch->graph, race->device->stream);
    for (int64_t i = 0; i < batch->launches; i++)
        TRY(batch->contestant->enqueue(
            batch->contestant->context,
            set_at(race->stopwatch, race->stopwatch->turns++ % race->sets)));
    return TUNE_OK;
}

static tune_status enqueue_timed(Interval *out, Race *race, const Batch *batch) {
    const Device *device = race->device;
    TRY(device_new_event(&out->start, race->scratch));
    TRY(device_new_event(&out->end, race->scratch));
    // The emulator has no cache, and would only fill the host's memory.
    if (race->cache == CACHE_FLUSHED && !device->info.emulated)
        TRY(device_fill(device, race->stopwatch->flush, 0, L2_MULTIPLE * device->info.l2_bytes));
    TRY(DEVICE_CALL(device, cuEventRecord, out->start, device->stream));
    TRY(enqueue_batch(race, batch));
    return DEVICE_CALL(device, cuEventRecord, out->end, device->stream);
}

static tune_status read_interval(double *out_us, const Race *race, Interval interval) {
    float ms = 0;
    TRY(DEVICE_CALL(race->device, cuEventElapsedTime, &ms, interval.start, interval.end));
    *out_us = fmax(ms * 1e3, event_resolution_us);
    return TUNE_OK;
}

static void allow_time(const Race *race, double expected_us) {
    int64_t run_ms = device_timeout_ms(race->device, race->stopwatch->problem);
    device_set_deadline(race->device, 2 * run_ms + (int64_t)(10 * expected_us / 1e3),
                        TUNE_ERR_DEVICE, "timing the kernel");
}

// The first launch may still load the module, so the second is the one that is timed.
static tune_status probe(Batch *batch, Race *race) {
    Interval interval;
    allow_time(race, 0);
    TRY(enqueue_batch(race, batch));
    TRY(enqueue_timed(&interval, race, batch));
    TRY(device_finish(race->device));
    return read_interval(&batch->expected_us, race, interval);
}

// The sets go on taking turns from one batch to the next, so a batch may have any length. Runs take
// a cpu long, so those that find this length are all the warming up that it gets.
static tune_status size_cpu_batch(Batch *batch, Race *race) {
    Interval interval;
    allow_time(race, 0);
    for (double taken_us = 0; taken_us < race->settings.span_us / 2;) {
        batch->launches *= taken_us > 0 ? 2 : 1;
        TRY(enqueue_timed(&interval, race, batch));
        TRY(read_interval(&taken_us, race, interval));
        batch->expected_us = taken_us;
    }
    return device_finish(race->device);
}

// Whole turns of the sets, so that every graph begins with the set that was used longest ago. After
// a flush, a second turn would find its buffers in L2.
static int64_t count_launches(const Race *race, double launch_us) {
    if (race->cache == CACHE_FLUSHED)
        return race->sets;
    double wanted = fmin(ceil(race->settings.span_us / launch_us), MOST_LAUNCHES);
    return round_up((int64_t)wanted, race->sets);
}

static tune_status capture(Batch *batch, Race *race) {
    const Device *device = race->device;
    batch->launches = count_launches(race, batch->expected_us);
    batch->expected_us *= (double)batch->launches;
    // Relaxed, because a library may allocate memory inside its call.
    TRY(DEVICE_CALL(device, cuStreamBeginCapture, device->stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    tune_status status = TUNE_OK;
    for (int64_t i = 0; i < batch->launches && status == TUNE_OK; i++)
        status = batch->contestant->enqueue(batch->contestant->context,
                                            set_at(race->stopwatch, i % race->sets));
    CUgraph graph = NULL;
    CUresult ended = device->driver.cuStreamEndCapture(device->stream, &graph);
    if (status == TUNE_OK)
        status = driver_status(&device->driver, ended, "cuStreamEndCapture");
    if (status == TUNE_OK)
        status = DEVICE_CALL(device, cuGraphInstantiateWithFlags, &batch->graph, graph, 0);
    if (graph)
        device->driver.cuGraphDestroy(graph);
    if (status == TUNE_OK)
        VEC_PUSH(race->scratch->host, &race->scratch->graphs, batch->graph);
    return status;
}

// Everything is queued before anything is awaited, so the GPU neither idles nor waits for the host
// inside an interval. Every other round goes backward: no contestant always follows the same one.
static tune_status run_rounds(Reading *out, Race *race, const Batch *batches, int count) {
    int rounds = race->settings.rounds,
        warm_ups = race->settings.span_us > 0 && !race->device->info.cpu ? WARM_UP_SPANS : 0;
    double round_us = 0;
    for (int i = 0; i < count; i++)
        round_us += batches[i].expected_us;
    allow_time(race, round_us * (rounds + warm_ups));
    for (int i = 0; i < warm_ups * count; i++)
        TRY(enqueue_batch(race, &batches[i % count]));
    Interval *intervals = ARENA_ARRAY(race->scratch->host, Interval, rounds * count);
    for (int round = 0; round < rounds; round++)
        for (int turn = 0; turn < count; turn++) {
            int i = round % 2 ? count - 1 - turn : turn;
            TRY(enqueue_timed(&intervals[round * count + i], race, &batches[i]));
        }
    TRY(device_finish(race->device));
    for (int i = 0; i < rounds * count; i++) {
        double batch_us;
        TRY(read_interval(&batch_us, race, intervals[i]));
        int64_t launches = batches[i % count].launches;
        out[i] =
            (Reading){batch_us / (double)launches, launches, race->cache, race->device->info.cpu};
    }
    return TUNE_OK;
}

tune_status stopwatch_time(Reading *out, Stopwatch *stopwatch, DeviceArena *scratch,
                           const Contestant *contestants, int count, TimingSettings settings) {
    settings.warm_cache |= stopwatch->stays_warm;
    CacheMode cold = stopwatch->flush ? CACHE_FLUSHED : CACHE_ROTATED;
    Race race = {stopwatch,
                 scratch,
                 scratch->device,
                 settings,
                 .cache = settings.warm_cache ? CACHE_WARM : cold,
                 .sets = settings.warm_cache ? 1 : stopwatch->sets};
    Batch *batches = ARENA_ARRAY(scratch->host, Batch, count);
    for (int i = 0; i < count; i++) {
        batches[i] = (Batch){.contestant = &contestants[i], .launches = 1};
        bool on_cpu = race.device->info.cpu;
        TRY((on_cpu ? size_cpu_batch : probe)(&batches[i], &race));
        if (settings.span_us > 0 && !on_cpu)
            TRY(capture(&batches[i], &race));
    }
    return run_rounds(out, &race, batches, count);
}

typedef struct {
    Launcher launcher;
    Argument *arguments; // The workspace's stay, and the parameters' are replaced.
} LoadedExecutable;

static tune_status enqueue_executable(void *context, const Argument *parameters) {
    LoadedExecutable *loaded = context;
    size_t count = (size_t)loaded->launcher.executable->problem->parameters.count;
    memcpy(loaded->arguments, parameters, sizeof(Argument) * count);
    return launcher_enqueue(&loaded->launcher, loaded->arguments, NULL);
}

tune_status contestant_from_executable(Contestant *out, DeviceArena *arena,
                                       const Executable *executable) {
    LoadedExecutable *loaded = ARENA_ARRAY(arena->host, LoadedExecutable, 1);
    loaded->arguments = ARENA_ARRAY(arena->host, Argument, executable->tensor_count);
    TRY(launcher_load(&loaded->launcher, arena, executable));
    TRY(tensors_allocate_workspace(loaded->arguments, arena, executable));
    *out = (Contestant){enqueue_executable, loaded};
    return TUNE_OK;
}
