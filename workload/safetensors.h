// A problem's tensors in safetensors files, under their names in the workload.
// In both calls `memory` has an entry for each of Problem.parameters: buffer_bytes() bytes, laid
// out as a kernel takes them.
#ifndef TUNE_WORKLOAD_SAFETENSORS_H
#define TUNE_WORKLOAD_SAFETENSORS_H

#include "base/error.h"
#include "workload/problem.h"

/// Allocates every entry, reads the inputs and leaves the outputs zero. Types and shapes must be
/// the problem's; the rows of a tensor with a pitch may come with or without their gaps.
tune_status safetensors_read_inputs(void **memory, Arena *arena, const Problem *problem,
                                    const char *path);
/// Writes the outputs, without the gaps of a pitch.
tune_status safetensors_write_outputs(void *const *memory, Arena *arena, const Problem *problem,
                                      const char *path);

#endif
