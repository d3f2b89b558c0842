// What replayed code for GPUs and for the cpu have in common: the header, the entry points, and
// the layout of the workspace.
#ifndef TUNE_REPLAY_INTERFACE_H
#define TUNE_REPLAY_INTERFACE_H

#include "replay/write.h"

/// NAME.h, and NAME.c with this source.
OutputFiles interface_files(Arena *arena, const Library *library, const char *source);

/// Prints runtime/calls.h and then these files, without their includes of one another.
void print_runtime_files(Text *text, const char *const *files, size_t count);

/// They hand their arguments to the runtime, with `tunert_functionNUMBER`.
void print_entry_points(Text *text, int number, const Function *function);
/// For each parameter, 'p' if it is a pointer and 's' if a scalar.
const char *argument_kinds(Arena *arena, const Function *function);

/// An expression of the dynamic sizes, which are in the array `sizes`.
const char *index_of_sizes(Arena *arena, const Expr *index);
/// The temporaries lie end to end; this is the room of those before tensor `end`.
const char *workspace_offset(Arena *arena, const Variant *variant, int end);
/// `tunert_workspaceNUMBER`, which gives the room of them all.
void print_workspace_function(Text *text, int number, const Variant *variant);

#endif
