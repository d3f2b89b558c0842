// Executables from hand-written CUDA, so that the checks are tested apart from the compiler.
#ifndef TUNE_TESTS_MEASURE_HANDMADE_H
#define TUNE_TESTS_MEASURE_HANDMADE_H

#include "measure/runner.h"
#include "tests/support/test.h"

typedef struct {
    const char *workload, *shape;
    /// Of `kernel`, which takes the workload's parameters. Each size is a macro, and so are
    /// THREAD, the thread's place in the grid, and WIDEN and NARROW, for bf16.
    const char *source;
    Launch launch; // Its name and tensors are filled in; by default, a thread for each output.
} Handmade;

Executable handmade_build(Arena *arena, const Target *target, Handmade handmade);

/// Gives the kernel a last parameter.
void handmade_add_workspace(Arena *arena, Executable *executable, int64_t bytes);

/// In bf16, with a thread for each element of C, whose pitch is N + 3. `flaw` is C that runs before
/// the store, and may change `sum`, `i` and `j` or write through `A` and `C`.
Executable handmade_product(Arena *arena, const Target *target, const char *shape,
                            const char *flaw);

Runner *open_runner(const char *target, DeviceChoice device, int timeout_ms);

#endif
