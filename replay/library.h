// A log's best kernels, rebuilt and grouped into functions: what the writers of code are given.
#ifndef TUNE_REPLAY_LIBRARY_H
#define TUNE_REPLAY_LIBRARY_H

#include "codegen/image.h"
#include "db/db.h"
#include "ir/program.h"
#include "target/target.h"
#include "workload/workload.h"

/// One kernel, or sequence of kernels, of a function.
typedef struct {
    const Target *target;   // Compared by address.
    const Problem *problem; // Its dynamic sizes have the bucket's values.
    /// "measured", "estimated", "borrowed" or "model". Never the log's own text.
    const char *origin;
    double time_us;   // Of the first two.
    Program program;  // Lowered.
    bool needs_check; // No record says that this very kernel is right.
    Image image;      // Set by library_compile.
} Variant;

/// Problems that differ only in their dynamic sizes and their target.
typedef struct {
    const char *name;       // An identifier.
    const Problem *problem; // Any of them.
    VEC(Variant) variants;  // At least one. Those of a target are together, the smallest first.
} Function;

typedef enum { FINDING_ESTIMATED, FINDING_STALE, FINDING_MISSING, FINDING_NOTE } FindingKind;

/// What the user should hear about one problem. A strict build accepts only notes.
typedef struct {
    FindingKind kind;
    RecordKey key;
    const char *message;
} Finding;

/// Its targets are all GPUs, or all the cpu.
typedef struct {
    const char *name; // An identifier.
    VEC(Function) functions;
    VEC(Finding) findings;
} Library;

/// Everything but the name may be zero.
typedef struct {
    const char *name;
    /// One problem, by the name of a built-in, a file or a workload of the records; else all.
    const char *workload, *shape;
    const char *dynamic;
    VEC(Target) targets;  // By default, those that have records of a function.
    const Target *lender; // Whose schedules stand in for missing records.
} LibraryRequest;

/// Takes the best of `records`, or for a missing one the model's pick. Nothing that the library
/// holds depends on the records of other workloads.
tune_status library_build(Library *out, Arena *arena, Database *records,
                          const LibraryRequest *request);

/// Puts the variant's problem and target in front of the latest error, and returns `status`.
tune_status variant_blame(tune_status status, Arena *arena, const Variant *variant);

/// The dynamic sizes of a problem, as declared. Returns how many there are.
int problem_dynamic_sizes(Size out[MAX_DYNAMIC_SIZES], const Problem *problem);

#endif
