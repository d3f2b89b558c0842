// Schedules to vary, and kernels made by hand for what no schedule can cause.
#ifndef TUNE_TESTS_POSTPROC_FIXTURE_H
#define TUNE_TESTS_POSTPROC_FIXTURE_H

#include "postproc/passes.h"
#include "tests/harness/expect.h"

/// examples/matmul-wgmma.schedule with tiles 32 wide, which compile and run quickly.
const char *fixture_wgmma(Arena *arena);
/// examples/matmul-mma.schedule with tiles of 32 x 32.
const char *fixture_mma(Arena *arena);

static inline const Kernel *last_kernel(const Outcome *outcome) {
    return &outcome->program.kernels.items[outcome->program.kernels.count - 1];
}

/// A vector from element `first` of a new array called "array".
const Expr *fixture_vector(Arena *arena, Type type, Scope scope, int64_t first, int lanes);
/// Runs one postprocessor on `kernel`.
tune_status fixture_apply(Arena *arena, void (*postproc)(Lowering *), const char *target,
                          Kernel kernel);

#endif
