// Times contestants on the device, interleaved, on the same random data.
#ifndef TUNE_MEASURE_WORKER_STOPWATCH_H
#define TUNE_MEASURE_WORKER_STOPWATCH_H

#include "measure/worker/launcher.h"

/// Anything that can put one run of the problem on the stream, also while that is being captured.
typedef struct {
    tune_status (*enqueue)(void *context, const Argument *parameters);
    void *context;
} Contestant;

typedef struct {
    bool warm_cache;
    int rounds;
    double span_us;
} TimingSettings;

/// Keeps its buffers from one call to the next. Start one as `{.arena = device_arena_new(device)}`.
typedef struct {
    DeviceArena arena;
    const Problem *problem; // Of the buffers; NULL while there are none.
    int sets;
    bool stays_warm;      // Too small for sets that overflow the caches, on a device with no flush.
    Argument *parameters; // One row for each set.
    int64_t turns;        // Launches outside graphs so far, which take the sets in turn.
    CUdeviceptr flush;    // Larger than L2, if the sets are not.
} Stopwatch;

/// Makes the buffers, unless it has this problem's.
tune_status stopwatch_prepare(Stopwatch *stopwatch, const Problem *problem);
void stopwatch_release(Stopwatch *stopwatch);

/// As Runner.time, on the prepared problem.
tune_status stopwatch_time(Reading *out, Stopwatch *stopwatch, DeviceArena *scratch,
                           const Contestant *contestants, int count, TimingSettings settings);

/// Loads the executable, and gives it a workspace.
tune_status contestant_from_executable(Contestant *out, DeviceArena *arena,
                                       const Executable *executable);

#endif
