// The postprocessors, each in the file of its name. postproc/postproc.c has their order.
#ifndef TUNE_POSTPROC_PASSES_H
#define TUNE_POSTPROC_PASSES_H

#include "ir/program.h"
#include "ir/walk.h"
#include "target/target.h"

/// What a postprocessor works on: it rewrites `kernel` or rejects it.
typedef struct {
    Arena *arena;
    const Target *target;
    Program *program;
    Kernel *kernel;
    tune_status status; // The first rejection from inside a rewrite, which cannot return one.
} Lowering;

/// Records a rejection, unless there is one already. The pipeline stops after this postprocessor.
void postproc_reject(Lowering *lowering, const char *format, ...) PRINTF_LIKE(2);

void postproc_legalize_bf16_compute(Lowering *lowering);
void postproc_legalize_bf16_storage(Lowering *lowering);

#endif
