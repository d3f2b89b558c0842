// The work that one block does for one work item, counted from the lowered kernel.
#ifndef TUNE_SEARCH_WORK_H
#define TUNE_SEARCH_WORK_H

#include "ir/program.h"

typedef struct {
    double matrix_flops;               // As if on 16-bit operands.
    double instructions;               // Issued by a warp.
    double f32_instructions;           // Those of them that need the f32 units.
    double wavefronts;                 // Cycles of shared memory and L1.
    double loaded_bytes, stored_bytes; // From and to L2.
    double bulk_stored_bytes;          // Those of them that no thread waits for.
    double barriers;
    double shared_waits; // How often a warp needs what it has just asked shared memory for.
    double load_rounds;  // How often it has to wait for global memory, unless it loads ahead.
    int rounds_ahead;
} Phase;

typedef struct {
    Phase reducing; // Inside the reduction loops.
    Phase rest;
    bool uses_wgmma;
    bool drains_wgmma; // The tensor cores stand idle at the end of each iteration.
} Work;

Work work_count(Arena *arena, const Kernel *kernel);

#endif
