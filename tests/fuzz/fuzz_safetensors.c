// A file is read as the inputs of a problem with each kind of layout.
#include "tests/fuzz/fuzz.h"

#include "workload/safetensors.h"
#include "workload/workload.h"

#include <string.h>

static const char WORKLOAD[] = "input X[2, 3] pitch 4: f16\n"
                               "input Q[2, 2] pitch 4: e2m1\n"
                               "input s: f32\n"
                               "output Y[i < 2, j < 2] = f32(X[i, j]) * f32(Q[i, j]) * s\n";

void fuzz_one(Arena *arena, Bytes input) {
    const Workload *workload;
    const Problem *problem;
    Bytes source = {WORKLOAD, strlen(WORKLOAD)};
    PROMISE(workload_parse(&workload, arena, "fuzz", "fuzz", source) == TUNE_OK);
    PROMISE(workload_bind(&problem, arena, workload, NULL) == TUNE_OK);
    void **memory = ARENA_ARRAY(arena, void *, problem->parameters.count);
    if (!fuzz_accepted(safetensors_read_inputs(memory, arena, problem, fuzz_file(arena, input))))
        return;
    // A kernel reads all of each tensor.
    for (int i = 0; i < problem->parameters.count; i++)
        arena_copy(arena, memory[i], (size_t)buffer_bytes(problem->parameters.items[i]));
}
