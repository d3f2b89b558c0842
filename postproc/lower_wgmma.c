// wgmma, which reads both operands from swizzled panels of shared memory, and runs asynchronously.
#include "ir/index.h"
#include "postproc/matrix_nest.h"

enum { CORE_ROWS = 8, PIECE_BYTES = 16 };

// All of a matrix descriptor but its address (PTX manual, "Matrix Descriptor Format").
static int64_t descriptor_bits(const Buffer *buffer, bool transposed) {
    uint64_t width = (uint64_t)buffer->swizzle_bytes;
    uint64_t next_rows = CORE_ROWS * width,
             next_panel = (uint64_t)buffer_panel_rows(buffer) * width;
    uint64_t leading = next_panel, stride = next_rows;
    if (width == PIECE_BYTES && transposed)
        leading = next_rows, stride = next_panel;
    else if (width > PIECE_BYTES && !transposed)
        leading = PIECE_BYTES; // Unused: one instruction's k stays within a panel.
    uint64_t mode = width == 128 ? 1 : width == 64 ? 2 : width == 32 ? 3 : 0;
    return (int64_t)(mode << 62 | stride / PIECE_BYTES << 32 | leading / PIECE_BYTES << 16);
}

static bool walks_only(Arena *arena, const Expr *load, int walked, const Var *var, int64_t unit) {
    for (int dim = 0; dim < load->count; dim++)
        if (dim != walked && ir_uses(load->args[dim], var))
            return false;
    const Expr *origin = ir_sub(arena, load->args[walked], ir_var(arena, var));
    return !ir_uses(origin, var) && index_is_multiple(origin, unit);
}

// Appends the operand's origin, its descriptor, and whether k runs down its rows.
static void describe(Lowering *lowering, ExprList *args, const MatrixNest *nest,
                     const MatrixOperand *operand) {
    Arena *arena = lowering->arena;
    const Expr *load = operand->value;
    if (load->kind != EXPR_LOAD || !load->buffer->swizzle_bytes) {
        postproc_reject(
            lowering,
            "wgmma at loop '%s' reads its operands from shared memory, whole along k; "
            "give each a shared cache with a swizzle, and split k by factors that divide",
            nest->name);
        return;
    }
    const Buffer *buffer = load->buffer;
    int last = load->count - 1;
    bool transposed = !ir_uses(load->args[last], operand->k);
    bool fits = transposed
                    ? type_bits(load->type) == 16 &&
                          walks_only(arena, load, last - 1, operand->k, CORE_ROWS) &&
                          walks_only(arena, load, last, operand->outer, buffer_panel_width(buffer))
                    : walks_only(arena, load, last - 1, operand->outer, CORE_ROWS) &&
                          walks_only(arena, load, last, operand->k, nest->mma->k);
    if (!fits)
        postproc_reject(lowering,
                        "wgmma at loop '%s' cannot read '%s': a tile must lie in its last two "
                        "dimensions and start on 8 rows; k must run along the rows, or for 16-bit "
                        "types down whole panels; change the cache's swizzle or layout",
                        nest->name, buffer->name);
    const Expr *origin = ir_substitute_var(arena, load, operand->k, ir_int(arena, 0));
    VEC_PUSH(arena, args, ir_substitute_var(arena, origin, operand->outer, ir_int(arena, 0)));
    VEC_PUSH(arena, args, ir_int(arena, descriptor_bits(buffer, transposed)));
    VEC_PUSH(arena, args, ir_bool(arena, transposed));
}

const Stmt *lower_wgmma(Lowering *lowering, const MatrixNest *nest, const Expr *accumulate) {
    Arena *arena = lowering->arena;
    ExprList args = {0};
    VEC_PUSH(arena, &args, nest->accumulators);
    describe(lowering, &args, nest, &nest->a);
    describe(lowering, &args, nest, &nest->b);
    VEC_PUSH(arena, &args, accumulate);
    return ir_op(arena, OP_WGMMA, nest->mma, args.items, args.count);
}

static bool is_other_work(const Stmt *stmt, void *context) {
    (void)context;
    bool structure = stmt->kind == STMT_SEQ ||
                     (ir_is_serial_loop(stmt) && !stmt->loop.pipeline_depth && !stmt->loop.roles);
    return !structure && !ir_is_op(stmt, OP_WGMMA);
}

static bool is_batch(const Stmt *stmt) {
    return !ir_is_empty(stmt) && !ir_find(stmt, is_other_work, NULL);
}

static const Stmt *unroll(Arena *arena, const Stmt *stmt, void *context) {
    (void)context;
    enum { LONGEST_UNROLLED = 16 };
    if (stmt->kind != STMT_FOR || ir_trip_count(stmt) > LONGEST_UNROLLED)
        return stmt;
    Stmt *unrolled = arena_copy(arena, stmt, sizeof *stmt);
    unrolled->loop.unroll = true;
    return unrolled;
}

// The compiler sees no link between the wait and the accumulators, so they are pinned behind it.
static void append_batch(Arena *arena, StmtList *stmts, const Stmt *batch) {
    VEC_PUSH(arena, stmts, IR_BARE_OP(arena, OP_WGMMA_FENCE));
    VEC_PUSH(arena, stmts, ir_rewrite(arena, batch, unroll, NULL));
    VEC_PUSH(arena, stmts, IR_BARE_OP(arena, OP_WGMMA_COMMIT));
    VEC_PUSH(arena, stmts, IR_OP(arena, OP_WGMMA_WAIT, ir_int(arena, 0)));
    Accesses accesses = ir_accesses(arena, batch);
    for (int i = 0; i < accesses.count; i++) {
        const Buffer *buffer = accesses.items[i].place->buffer;
        int lanes = (int)ceil_div(buffer_elements(buffer), WARPGROUP_THREADS);
        if (accesses.items[i].writes)
            VEC_PUSH(arena, stmts,
                     IR_OP(arena, OP_PIN_REGISTERS, buffer_start(arena, buffer, lanes)));
    }
}

static const Stmt *batch_sequence(Arena *arena, const Stmt *stmt, void *context) {
    StmtList items = ir_items(arena, stmt), stmts = {0};
    for (int i = 0; i < items.count;) {
        int length = 0;
        while (i + length < items.count && is_batch(items.items[i + length]))
            length++;
        if (length > 0)
            append_batch(arena, &stmts, ir_seq(arena, items.items + i, length));
        else
            VEC_PUSH(arena, &stmts,
                     ir_map_children(arena, items.items[i], batch_sequence, context));
        i += length > 0 ? length : 1;
    }
    return ir_seq_of(arena, &stmts);
}

const Stmt *lower_wgmma_batches(Arena *arena, const Stmt *root) {
    return batch_sequence(arena, root, NULL);
}
