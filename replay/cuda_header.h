// The interface of replayed code for GPUs.
#ifndef TUNE_REPLAY_CUDA_HEADER_H
#define TUNE_REPLAY_CUDA_HEADER_H

#include "replay/write.h"

typedef enum { ENTRY_PLAIN, ENTRY_WITH_WORKSPACE, ENTRY_WORKSPACE_BYTES, ENTRY_POINTS } EntryPoint;

/// `names` are as parameter_names gives them.
void cuda_prototype(Text *text, const Function *function, EntryPoint entry,
                    const char *const *names);
const char *cuda_header(Arena *arena, const Library *library);

#endif
