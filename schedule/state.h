// What a schedule is made of. Primitives edit these structures; the rules read them.
#ifndef TUNE_SCHEDULE_STATE_H
#define TUNE_SCHEDULE_STATE_H

#include "base/text.h"
#include "ir/walk.h"
#include "schedule/schedule.h"

typedef struct Stage Stage;
typedef struct Relation Relation;

typedef struct {
    const char *name;
    Stage *stage;
    int id;          // Unique in the schedule, and below its loop_count.
    int64_t extent;  // At the tuned sizes; 0 if it depends on the stage's region.
    const Var *axis; // For a stage's first loops: the axis that it runs over.
    /// rfactor turns a reduction loop into this axis of the partial results.
    const Var *replaced_by_axis;
    const Relation *made_by, *used_by;
    LoopMarks marks;
    int64_t raster_group;
    bool is_dynamic; // Its `extent` is known, and changes with a dynamic size.
} Loop;

typedef VEC(Loop *) Loops;

/// `whole` counts through `parts`, the last one fastest.
struct Relation {
    bool is_split; // The parts were made from the whole; else the whole from the parts.
    Loop *whole;
    Loops parts;
};

typedef struct {
    int order[MAX_RANK]; // The dimension that is stored in each position.
    Type type;
    int64_t panel_width; // Not 0: the last dimension is cut into panels, stored end to end.
    int64_t padding;
    int swizzle_bytes;
} Layout;

struct Stage {
    int id; // Unique in the schedule, and below its stage_count.
    /// Its buffer is how other stages name its values, wherever those come to be stored.
    Definition definition;
    Scope scope; // Of a cache; for any other stage, global.
    bool inlined;
    const Loop *placed_at;           // NULL for a kernel of its own.
    const Loop *joined_at;           // compute_with: it shares that stage's loops down to this one.
    Loops roots;                     // One for each axis and reduction axis.
    VEC(const Relation *) relations; // Oldest first.
    Loops nest;                      // Outermost first.
    bool async;
    Layout layout;
};

typedef struct {
    const char *name;
    Loop *loop;
} LoopName;

struct Schedule {
    Arena *arena;
    const Problem *problem;
    VEC(Stage *) stages;      // Producers before their consumers.
    VEC(LoopName) loop_names; // A later entry hides an earlier one of the same name.
    int loop_count, stage_count, step_count;
    Text text;
};

static inline const char *stage_name(const Stage *stage) {
    return stage->definition.buffer->name;
}

/// These give NULL for an unknown name.
Loop *sched_find_loop(const Schedule *sched, const char *name);
Stage *sched_find_stage(const Schedule *sched, const char *name);
const Buffer *sched_find_tensor(const Schedule *sched, const char *name);

/// The stage that computes `buffer`; NULL for an input.
Stage *sched_producer(const Schedule *sched, const Buffer *buffer);
bool stage_reads(const Stage *stage, const Buffer *buffer);
/// Whether `consumer` needs the values of `producer`, directly or through other stages.
bool sched_depends_on(const Schedule *sched, const Stage *consumer, const Stage *producer);
/// The load, if the stage does nothing but copy an element of one buffer.
const Expr *stage_copied_load(const Stage *stage);

/// The two factors of a sum of products in f32, before they were widened.
bool definition_factors(const Expr *factors[2], const Definition *definition);

/// Its place in its stage's nest, or -1 once it has been split or fused.
int loop_position(const Loop *loop);
/// The position from which a stage's nest is one instruction; the nest's length if none is.
int stage_tensorized_from(const Stage *stage);

Loop *sched_add_loop(Schedule *sched, Stage *stage, const char *name, int64_t extent, bool reduces);
/// A loop STAGE.AXIS at the end of the stage's nest.
Loop *sched_add_root_loop(Schedule *sched, Stage *stage, const Var *axis, int64_t extent,
                          bool reduces);
/// A stage with a loop for each of its spatial axes, just before `before`, or else last.
Stage *sched_add_stage(Schedule *sched, const Definition *definition, Scope scope,
                       const Stage *before);

#endif
