// A schedule's kernel timed beside its peers: in one process, interleaved, on the same data, by the
// stopwatch that the search uses. It is a shared library so that Python's peers can take part.
#ifndef TUNE_BENCH_GPU_RACE_H
#define TUNE_BENCH_GPU_RACE_H

#include <stdint.h>
#include <tune.h>

/// Lasts as long as the process.
typedef struct Race Race;

/// Puts one run on the race's stream, which may be capturing, and returns 0. `parameters` has each
/// tensor's address. With `deliver`, the results must end up in the outputs' own memory.
typedef int (*RacePeer)(const uint64_t *parameters, int deliver);

/// On a GPU of the target's architecture, else on the emulator at `emulator_path`.
TUNE_API tune_status race_open(Race **out, const char *workload, const char *shape,
                               const char *target, const char *schedule, const char *emulator_path);
/// JSON: the stream, the bytes that the problem must move, and its parameters.
TUNE_API const char *race_describe(const Race *race);

/// A peer is admitted only if its results agree with the schedule's.
TUNE_API tune_status race_add_cublas(Race *race);
TUNE_API tune_status race_add_peer(Race *race, RacePeer peer);
/// A copy from the largest input to the largest output, which reads and writes `*bytes` in all.
TUNE_API tune_status race_add_copy(int64_t *bytes, Race *race);

/// A JSON array of timings: the schedule's, then the peers' in order.
TUNE_API tune_status race_run(const char **out, Race *race);

TUNE_API const char *race_error(void);

#endif
