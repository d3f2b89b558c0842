// The check of a large problem on a GPU. The inputs stay on the device from one candidate to the
// next. The reference judges samples, and the elements that differ most from a plain schedule's.
#ifndef TUNE_MEASURE_WORKER_DEVICE_CHECK_H
#define TUNE_MEASURE_WORKER_DEVICE_CHECK_H

#include "measure/worker/judge.h"
#include "measure/worker/survey.h"

/// What is kept for one problem. Start one as `{.arena = device_arena_new(device)}`.
typedef struct {
    DeviceArena arena;
    const Problem *problem; // NULL while nothing is kept.
    Survey survey;
    const Inputs *inputs;
    Argument *parameters; // The filled inputs, and outputs for the candidates.
    uint64_t *digests;    // Of the inputs, with their guard bands.
    Argument *plain;      // The plain schedule's outputs, or NULL.
    Tolerance *tolerances;
} Baseline;

/// Fills the inputs and runs `plain`, which may be NULL, unless that has been done. A plain
/// schedule that fails is TUNE_ERR_UNAVAILABLE.
tune_status baseline_prepare(Baseline *baseline, DeviceArena *scratch, const Problem *problem,
                             const Executable *plain);
void baseline_release(Baseline *baseline);

/// The judge has the baseline's inputs and parameters, and a workspace.
tune_status device_check(Judge *judge, Baseline *baseline, const Launcher *launcher);

#endif
