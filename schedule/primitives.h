// The primitives. Each checks first and edits afterwards, so a refusal changes nothing; its
// message names the loop or stage, the rule and the way out.
#ifndef TUNE_SCHEDULE_PRIMITIVES_H
#define TUNE_SCHEDULE_PRIMITIVES_H

#include "schedule/state.h"

enum { MAX_STEPS = 4096, MAX_STEP_ARGUMENTS = 16, MAX_STAGES = 512, MAX_STAGE_LOOPS = 64 };

/// An argument as written, and what it names if the primitive's signature says that it names one.
typedef struct {
    const char *word;
    bool is_number;
    int64_t number;
    Loop *loop; // Still in its stage's nest.
    Stage *stage;
    const Buffer *tensor;
} Argument;

/// One line of a schedule.
typedef struct {
    int count, result_count;
    Argument args[MAX_STEP_ARGUMENTS];
    const char *results[MAX_STEP_ARGUMENTS];
} Step;

typedef tune_status ApplyPrimitive(Schedule *sched, const Step *step);

typedef struct {
    PrimitiveInfo info;
    /// A letter for each argument: Loop, Stage, Tensor, Number, Word, or Any of the last two.
    /// One letter may be followed by `+` (once or more) or `?` (at most once).
    const char *signature;
    int results; // -1: as many as there are arguments.
    ApplyPrimitive *apply;
} Primitive;

/// NULL past the last.
const Primitive *primitive_at(size_t index);

ApplyPrimitive sched_split, sched_fuse, sched_reorder;                        // loops.c
ApplyPrimitive sched_bind, sched_vectorize, sched_unroll, sched_pipeline;     // marks.c
ApplyPrimitive sched_raster, sched_persist, sched_specialize, sched_parallel; // marks.c
ApplyPrimitive sched_prefetch;                                                // marks.c
ApplyPrimitive sched_inline, sched_compute_at, sched_compute_with;            // placement.c
ApplyPrimitive sched_cache_read, sched_cache_write, sched_rfactor;            // caches.c
ApplyPrimitive sched_async, sched_swizzle, sched_pad, sched_layout;           // storage.c
ApplyPrimitive sched_tensorize;                                               // tensorize.c

#define sched_refuse(...) error_set(TUNE_ERR_SCHEDULE, __VA_ARGS__)

/// What has been said about a loop, as in "bound to warp", or NULL.
const char *loop_mark(const Schedule *sched, const Loop *loop);
/// Refuses a loop that is part of a tensorized nest, or shared with another stage.
tune_status sched_require_free(const Loop *loop);
/// Also refuses one that is marked or has a stage placed at it, since `action` would lose that.
tune_status sched_require_plain(const Schedule *sched, const Loop *loop, const char *action);
/// A stage that is placed at the loop, or NULL.
const Stage *sched_placed_at(const Schedule *sched, const Loop *loop);

#endif
