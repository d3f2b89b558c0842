// A workload with its sizes bound: what a schedule is made for.
#ifndef TUNE_WORKLOAD_PROBLEM_H
#define TUNE_WORKLOAD_PROBLEM_H

#include "ir/stmt.h"

/// One `let` or `output`: buffer[axes] = body, or the reduction of body over `reduce_axes`.
/// The axes' variables range over [0, INDEX_LIMIT], whatever their extents: tiles reach past the
/// edge, and an axis of extent 1 must not be simplified away.
typedef struct {
    const Buffer *buffer; // SCOPE_GLOBAL; its shape gives the extents of `axes`.
    const Var *axes[MAX_RANK];
    Reducer reducer;
    int reduce_rank;
    const Var *reduce_axes[MAX_RANK];
    const Expr *reduce_extents[MAX_RANK];
    const Expr *body; // Has the buffer's type, and reads inputs and earlier definitions.
} Definition;

typedef struct {
    const char *name;
    int64_t value;  // For a dynamic size, the one to tune for.
    const Var *var; // NULL unless it is dynamic: the kernels take it at launch.
} Size;

/// Immutable, so threads may share one.
typedef struct {
    const char *name; // For people only.
    /// The workload in a canonical form that parses again: the key of its records.
    const char *definition;
    VEC(Size) sizes;
    VEC(const Buffer *) parameters; // The inputs, then the outputs, as declared.
    VEC(Definition) definitions;    // As declared; each is needed by an output.
} Problem;

#endif
