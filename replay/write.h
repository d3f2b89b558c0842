// The writers, which turn a library into the text of files. The same library gives the same bytes.
#ifndef TUNE_REPLAY_WRITE_H
#define TUNE_REPLAY_WRITE_H

#include "base/text.h"
#include "replay/library.h"

typedef struct {
    const char *name; // Within the output folder.
    const char *text;
} OutputFile;

typedef VEC(OutputFile) OutputFiles;

/// NAME.h and NAME.c for GPUs, of a library that is compiled.
void write_cuda_host(OutputFiles *out, Arena *arena, const Library *library);
/// The same for the cpu. Its functions use `threads`, or with 0, one for each processor.
void write_cpu_host(OutputFiles *out, Arena *arena, const Library *library, int threads);
/// The CUDA C of each variant: NAME.cu if there is only one.
void write_cuda_sources(OutputFiles *out, Arena *arena, const Library *library);

// Parts of a header.

/// The C type in which a scalar is passed. Floats that C lacks are passed as their bits.
const char *scalar_type(Type type);
/// A comment on a function's tensors, and on where its kernels come from.
void describe_function(Text *text, const Function *function);

#endif
