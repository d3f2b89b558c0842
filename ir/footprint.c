#include "ir/footprint.h"

#include "ir/guard.h"
#include "ir/index.h"

typedef struct {
    const Var *var;
    Range range;
} Known;

typedef struct {
    Arena *arena;
    const Buffer *tensor;
    bool writes;
    int64_t position[BIND_COUNT]; // Of the work item, in the grid.
    VEC(Known) known;
    Footprint footprint;
    int accesses;
} Tracer;

static Range known_range(const Var *var, void *context) {
    const Tracer *tracer = context;
    for (int i = tracer->known.count - 1; i >= 0; i--)
        if (tracer->known.items[i].var == var)
            return tracer->known.items[i].range;
    return (Range){var->lo, var->hi};
}

static Range range_of(Tracer *tracer, const Expr *expr) {
    return index_range(expr, known_range, tracer);
}

// A store fills its box if it has as many iterations as the box has elements, and nothing but the
// tensor's edge stops it.
static bool fills(Tracer *tracer, const Expr *place, const Expr *guard, double volume) {
    double iterations = 1;
    for (int i = 0; i < tracer->known.count; i++) {
        const Known *known = &tracer->known.items[i];
        if (ir_uses(place, known->var))
            iterations *= (double)(known->range.hi - known->range.lo + 1);
    }
    guard = ir_assume(tracer->arena, guard, ir_in_bounds(tracer->arena, place));
    return iterations == volume && range_of(tracer, guard).lo == 1;
}

static void add_access(Tracer *tracer, const Expr *place, const Expr *guard) {
    Box box = {0};
    double volume = 1;
    for (int dim = 0; dim < place->count; dim++) {
        Range range = range_of(tracer, place->args[dim]);
        volume *= (double)(range.hi - range.lo + 1);
        box.lo[dim] = max_i64(range.lo, 0);
        box.hi[dim] = min_i64(range.hi, buffer_extent(place->buffer, dim) - 1);
        if (box.lo[dim] > box.hi[dim])
            return;
        if (tracer->accesses > 0) {
            box.lo[dim] = min_i64(box.lo[dim], tracer->footprint.box.lo[dim]);
            box.hi[dim] = max_i64(box.hi[dim], tracer->footprint.box.hi[dim]);
        }
    }
    bool first = tracer->accesses++ == 0;
    tracer->footprint =
        (Footprint){box, first && tracer->writes && fills(tracer, place, guard, volume)};
}

static void trace_operands(Tracer *tracer, const Stmt *stmt, const Expr *guard) {
    for (int i = 0; i < stmt->arg_count; i++) {
        if (ir_writes_arg(stmt, i) != tracer->writes)
            continue;
        ExprList loads = ir_loads(tracer->arena, stmt->args[i]);
        for (int j = 0; j < loads.count; j++)
            if (loads.items[j]->buffer == tracer->tensor)
                add_access(tracer, loads.items[j], guard);
    }
}

static void trace(Tracer *tracer, const Stmt *stmt, const Expr *guard) {
    if (stmt->kind == STMT_LET) {
        Known known = {stmt->var, range_of(tracer, stmt->args[0])};
        VEC_PUSH(tracer->arena, &tracer->known, known);
        return;
    }
    int outer_count = tracer->known.count;
    if (stmt->kind == STMT_FOR) {
        Binding binding = stmt->loop.binding;
        Range range = {0, stmt->var->hi};
        if (binding >= BIND_BLOCK_X && binding <= BIND_BLOCK_Z)
            range.lo = range.hi = tracer->position[binding];
        VEC_PUSH(tracer->arena, &tracer->known, (Known){stmt->var, range});
    } else if (stmt->kind == STMT_IF) {
        guard = ir_and(tracer->arena, guard, stmt->args[0]);
        if (range_of(tracer, guard).hi == 0)
            return;
    }
    trace_operands(tracer, stmt, guard);
    for (int i = 0; i < stmt->child_count; i++)
        trace(tracer, stmt->children[i], guard);
    tracer->known.count = outer_count;
}

static int64_t items_along(const Kernel *kernel, Binding binding) {
    return max_i64(kernel->bound_extents[binding], 1);
}

int64_t kernel_work_items(const Kernel *kernel) {
    const Launch *launch = &kernel->launch;
    if (launch->persistent_items)
        return launch->persistent_items;
    return launch->grid[0] / launch->cluster * launch->grid[1] * launch->grid[2];
}

bool kernel_footprint(Footprint *out, const Kernel *kernel, int64_t item, const Buffer *tensor,
                      bool writes) {
    Tracer tracer = {arena_new(), tensor, writes};
    for (Binding binding = BIND_BLOCK_X; binding <= BIND_BLOCK_Z; binding++) {
        tracer.position[binding] = item % items_along(kernel, binding);
        item /= items_along(kernel, binding);
    }
    trace(&tracer, kernel->nest, ir_bool(tracer.arena, true));
    arena_free(tracer.arena);
    *out = tracer.footprint;
    return tracer.accesses > 0;
}
