#include "search/work.h"

#include "ir/index.h"
#include "ir/walk.h"
#include "search/lanes.h"
#include "target/matrix.h"

#include <math.h>

enum { MAX_UNROLLED = 16, L1_RESIDENT_BYTES = 96 << 10 };

// Where a statement stands.
typedef struct {
    Phase *phase;
    double times;  // That one warp runs it.
    double warps;  // That run it.
    double rounds; // `times`, but with each unrolled loop counted once.
    int depth;     // Of the pipeline around it.
    int unrolled_count;
    const Var *unrolled[MAX_UNROLLED];
} Site;

typedef struct {
    const Kernel *kernel;
    Lanes lanes;
    Work work;
} Counter;

// The compiler computes only once what an unrolled loop does not change.
static double executions(const Site *site, const Expr *expr) {
    double count = site->times * site->warps;
    for (int i = 0; i < site->unrolled_count; i++)
        if (!ir_uses(expr, site->unrolled[i]))
            count /= (double)site->unrolled[i]->hi + 1;
    return count;
}

// Tiles reach past a tensor's edge, but nothing is moved for those parts.
static double share_inside(const Expr *place, int64_t box_rows, int64_t box_columns) {
    double share = 1;
    for (int dim = 0; dim < place->count; dim++) {
        int64_t span = dim == place->count - 1   ? box_columns
                       : dim == place->count - 2 ? box_rows
                                                 : 1;
        share *= fmin(1, (double)buffer_extent(place->buffer, dim) /
                             fmax(1, (double)index_tuned(place->args[dim]) + (double)span));
    }
    return share;
}

static void note_round(const Site *site, int ahead) {
    if (site->rounds >= site->phase->load_rounds) {
        bool same_round = site->rounds == site->phase->load_rounds;
        site->phase->rounds_ahead =
            same_round ? (int)min_i64(ahead, site->phase->rounds_ahead) : ahead;
        site->phase->load_rounds = site->rounds;
    }
}

static void count_global(Counter *counter, const Site *site, const Expr *place, bool stores,
                         bool async) {
    Phase *phase = site->phase;
    double count = executions(site, place);
    Coalescing pattern = lanes_coalescing(&counter->lanes, place);
    double moved = 32.0 * pattern.sectors, inside = share_inside(place, 1, place->lanes);
    double used = fmin(moved, pattern.distinct * place->lanes * type_bits(place->type) / 8.0);
    phase->instructions += 2 * count;
    phase->wavefronts += count * inside * pattern.lines;
    if (stores) {
        phase->stored_bytes += count * inside * moved;
        return;
    }
    // L1 keeps small tensors, and catches most of what neighbouring accesses share of a sector.
    bool resident = !async && buffer_bytes(place->buffer) <= L1_RESIDENT_BYTES;
    phase->loaded_bytes += count * inside *
                           (resident ? used / 16
                            : async  ? moved
                                     : 0.75 * used + 0.25 * moved);
    if (!resident)
        note_round(site, async ? site->depth - 1 : 0);
}

static void count_shared(Counter *counter, const Site *site, const Expr *place, int bytes,
                         int active) {
    double count = executions(site, place);
    site->phase->instructions += count;
    site->phase->wavefronts += count * lanes_wavefronts(&counter->lanes, place, bytes, active);
}

static void count_access(Counter *counter, const Site *site, const Expr *place, bool stores) {
    if (place->buffer->scope == SCOPE_SHARED)
        count_shared(counter, site, place, place->lanes * type_bits(place->type) / 8, WARP_THREADS);
    else if (place->buffer->scope == SCOPE_GLOBAL && place->buffer->role != ROLE_SCALAR)
        count_global(counter, site, place, stores, false);
}

static void count_value(Counter *counter, const Site *site, const Expr *expr) {
    if (expr->kind == EXPR_LOAD) {
        count_access(counter, site, expr, false);
        return;
    }
    if (expr->type == TYPE_INDEX || expr->count == 0 || expr->kind == EXPR_BROADCAST)
        return;
    bool is_fma = expr->kind == EXPR_ADD && expr->args[1]->kind == EXPR_MUL;
    bool on_f32_units =
        expr->kind >= EXPR_ADD && expr->kind <= EXPR_MUL && type_is_float(expr->type);
    double cost = expr->kind == EXPR_CALL || expr->kind == EXPR_DIV ? 8
                  : expr->kind == EXPR_BITCAST                      ? 0
                  : on_f32_units                                    ? 1
                                                                    : 1.5;
    double count = executions(site, expr);
    site->phase->instructions += cost * count;
    site->phase->f32_instructions += on_f32_units ? count : 0;
    for (int i = 0; i < expr->count; i++) {
        const Expr *operand = expr->args[i];
        for (int j = 0; is_fma && i == 1 && j < 2; j++)
            count_value(counter, site, operand->args[j]);
        if (!is_fma || i == 0)
            count_value(counter, site, operand);
    }
}

static void count_matrix(Counter *counter, const Site *site, const MatrixInstruction *mma) {
    double count = site->times * site->warps / (mma->warpgroup ? 4 : 1);
    double k = mma->k * type_bits(mma->operand) / 16.0;
    site->phase->matrix_flops += count * 2 * mma->m * mma->n * k;
    site->phase->instructions += site->times * site->warps * (mma->warpgroup ? 4 : 1);
    if (mma->warpgroup)
        site->phase->wavefronts += count * (mma->m + mma->n) * k * 2 / 128;
    counter->work.uses_wgmma |= mma->warpgroup;
}

static void count_bulk(Counter *counter, const Site *site, const Stmt *op) {
    const Launch *launch = &counter->kernel->launch;
    const TensorMap *map = &launch->maps[op->args[2]->value];
    bool loads = op->op == OP_BULK_LOAD, multicast = loads && !ir_is_int(op->args[4], 0);
    double row_bytes = (double)map->box[0] * type_bits(map->type) / 8;
    double bytes = site->times * site->warps * row_bytes * (double)map->box[1];
    // Rows shorter than a line cost more requests for the same bytes.
    double moved = bytes * share_inside(op->args[loads], map->box[1], map->box[0]) *
                   sqrt(fmax(1, 128 / row_bytes));
    site->phase->wavefronts += bytes / 128 * (multicast ? (double)launch->cluster : 1);
    site->phase->instructions += 8 * site->times;
    *(loads ? &site->phase->loaded_bytes : &site->phase->stored_bytes) += moved;
    site->phase->bulk_stored_bytes += loads ? 0 : moved;
    if (loads)
        note_round(site, site->depth - 1);
}

static void count_op(Counter *counter, const Site *site, const Stmt *op) {
    Phase *phase = site->phase;
    switch (op->op) {
    case OP_MMA:
    case OP_WGMMA:
        count_matrix(counter, site, op->mma);
        break;
    case OP_LOAD_MATRIX:
    case OP_STORE_MATRIX: {
        const Expr *registers = op->args[op->op == OP_STORE_MATRIX];
        count_shared(counter, site, op->args[op->op == OP_LOAD_MATRIX], 16,
                     registers->lanes * type_bits(registers->type) / 4);
        break;
    }
    case OP_COPY_ASYNC:
        count_access(counter, site, op->args[0], true);
        count_global(counter, site, op->args[1], false, true);
        count_value(counter, site, op->args[2]);
        break;
    case OP_BULK_LOAD:
    case OP_BULK_STORE:
        count_bulk(counter, site, op);
        break;
    case OP_ADD_REGISTERS:
        phase->instructions += site->times * site->warps * op->args[0]->lanes;
        phase->f32_instructions += site->times * site->warps * op->args[0]->lanes;
        break;
    case OP_SHUFFLE_XOR:
        phase->shared_waits += site->rounds;
        phase->wavefronts += site->times * site->warps;
        break;
    default:
        phase->barriers += op->op == OP_BARRIER || op->op == OP_BULK_WAIT ? site->times : 0;
        phase->instructions += 2 * site->times * site->warps;
        counter->work.drains_wgmma |= op->op == OP_WGMMA_WAIT && ir_is_int(op->args[0], 0) &&
                                      phase == &counter->work.reducing;
    }
}

// Whether each iteration starts by filling registers that it then needs.
static bool reads_shared_at_once(const Stmt *loop) {
    const Stmt *body = ir_body(loop);
    return body->kind == STMT_SEQ && body->children[0]->kind == STMT_DECLARE;
}

static Site enter_loop(Counter *counter, Site site, const Stmt *loop) {
    double trips = loop->loop.persistent ? 1 : (double)index_tuned(loop->args[0]);
    bool takes_fragments = loop->loop.unroll && ir_find_op(loop, OP_MMA);
    site.times *= trips;
    if (loop->loop.reduces)
        site.phase = &counter->work.reducing;
    if (loop->loop.pipeline_depth && !takes_fragments)
        site.depth = loop->loop.pipeline_depth;
    if (loop->loop.reduces && !loop->loop.pipeline_depth && reads_shared_at_once(loop))
        site.phase->shared_waits += site.times;
    if (!loop->loop.unroll) {
        site.rounds *= trips;
        site.unrolled_count = 0;
        site.phase->instructions += 3 * site.times * site.warps;
    } else if (site.unrolled_count < MAX_UNROLLED) {
        site.unrolled[site.unrolled_count++] = loop->var;
    }
    return site;
}

static void count(Counter *counter, const Site *site, const Stmt *stmt);

// Guards at the edges are taken as true. A test for one value picks out a role, a thread or an
// iteration.
static void count_branch(Counter *counter, const Site *site, const Stmt *branch) {
    const Kernel *kernel = counter->kernel;
    const Expr *condition = branch->args[0];
    while (condition->kind == EXPR_AND)
        condition = condition->args[0];
    Site then = *site, otherwise = *site;
    site->phase->instructions += executions(site, condition);
    if (ir_find_op(branch, OP_MBARRIER_EXPECT) && condition->kind == EXPR_EQ) {
        then.warps = 1;
    } else if (condition->kind == EXPR_EQ && !ir_uses(condition, kernel->turn)) {
        double values = (double)(condition->args[0]->hi - condition->args[0]->lo + 1);
        bool picks_threads =
            ir_uses(condition, kernel->thread) || ir_uses(condition, kernel->thread_index);
        then.warps =
            picks_threads ? fmax(1, site->warps * fmin(1, WARP_THREADS / values)) : site->warps;
        then.times /= picks_threads ? 1 : values;
        otherwise.times -= then.times;
    }
    count(counter, &then, branch->children[0]);
    if (branch->child_count > 1)
        count(counter, &otherwise, branch->children[1]);
}

static void count(Counter *counter, const Site *site, const Stmt *stmt) {
    if (stmt->kind == STMT_FOR) {
        Site inside = enter_loop(counter, *site, stmt);
        count(counter, &inside, ir_body(stmt));
    } else if (stmt->kind == STMT_IF) {
        count_branch(counter, site, stmt);
    } else if (stmt->kind == STMT_LET) {
        lanes_let(&counter->lanes, stmt->var, stmt->args[0]);
    } else if (stmt->kind == STMT_OP) {
        count_op(counter, site, stmt);
    } else if (stmt->kind == STMT_STORE) {
        count_value(counter, site, stmt->args[1]);
        count_access(counter, site, stmt->args[0], true);
    } else {
        for (int i = 0; i < stmt->child_count; i++)
            count(counter, site, stmt->children[i]);
    }
}

Work work_count(Arena *arena, const Kernel *kernel) {
    Counter counter = {kernel, {arena, kernel}};
    Site start = {&counter.work.rest, 1, (double)ceil_div(kernel->tile_threads, WARP_THREADS), 1,
                  1};
    count(&counter, &start, kernel->body);
    return counter.work;
}
