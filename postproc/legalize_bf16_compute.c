// On a target without bf16, computes in f32 and keeps computed values in f32. A value is rounded
// only by a cast that the workload has, and when it is stored in a parameter.
//   before:  t[i] = x[i] + y[i];                C[i] = t[i] + z[i]
//   after:   t[i] = f32(x[i]) + f32(y[i]);      C[i] = bf16(t[i] + f32(z[i]))
#include "ir/number.h"
#include "postproc/retype.h"
#include "target/intrinsics.h"
#include "target/matrix.h"

static bool holds_computed_bf16(const Buffer *buffer) {
    return buffer->type == TYPE_BF16 && buffer->role == ROLE_TEMPORARY && !buffer->is_copy;
}

static bool promote(Arena *arena, Buffer *buffer) {
    (void)arena;
    bool promotes = holds_computed_bf16(buffer);
    buffer->type = TYPE_F32;
    return promotes;
}

// A load that stays bf16, perhaps behind the guard of a tensor's edge.
static bool is_fetch(const Expr *expr) {
    if (expr->kind == EXPR_SELECT)
        return !expr->args[0]->has_load && is_fetch(expr->args[1]) && ir_is_zero(expr->args[2]);
    return expr->kind == EXPR_LOAD && !holds_computed_bf16(expr->buffer);
}

static bool is_exact_in_bf16(const Expr *expr) {
    return number_widens(expr->type, TYPE_BF16) ||
           (!type_is_float(expr->type) && intrinsic_integer_bound(expr) <= 256);
}

static const Expr *legalize(Arena *arena, const Expr *expr, void *retyping);

static const Expr *legalize_cast(Arena *arena, const Expr *cast, Retyping *retyping) {
    const Expr *source = legalize(arena, cast->args[0], retyping);
    if (cast->type != TYPE_BF16)
        return ir_cast(arena, cast->type, source, cast->written && source->type != TYPE_F32);
    if (cast->written && !is_exact_in_bf16(source))
        source = ir_cast(arena, TYPE_BF16, source, true);
    return ir_cast(arena, TYPE_F32, source, false);
}

static const Expr *legalize_call(Arena *arena, const Expr *call, Retyping *retyping) {
    const Expr *widened = ir_map_args(arena, call, legalize, retyping);
    for (int i = 0; i < call->count; i++)
        if (call->args[i]->type == TYPE_BF16) // The mixed-precision add, which rounds to nearest.
            return intrinsic_call(arena, call->callee->intrinsic->signature.name, widened->args,
                                  call->count);
    return widened;
}

// The same value, as f32 if it was bf16.
static const Expr *legalize(Arena *arena, const Expr *expr, void *retyping) {
    bool is_bf16 = expr->type == TYPE_BF16;
    if (expr->type == TYPE_INDEX)
        return expr;
    if (is_bf16 && is_fetch(expr))
        return ir_cast(arena, TYPE_F32, expr, false);
    if (is_bf16 && expr->kind == EXPR_REAL)
        return ir_real(arena, TYPE_F32, expr->real);
    if (expr->kind == EXPR_LOAD)
        return is_bf16 ? ir_load_vector(arena, retype_buffer(retyping, expr->buffer), expr->args,
                                        expr->lanes)
                       : expr;
    if (expr->kind == EXPR_CAST && (is_bf16 || expr->args[0]->type == TYPE_BF16))
        return legalize_cast(arena, expr, retyping);
    if (expr->kind == EXPR_CALL)
        return legalize_call(arena, expr, retyping);
    return ir_map_args(arena, expr, legalize, retyping);
}

// For a buffer that stays bf16.
static const Expr *legalize_stored(Arena *arena, const Expr *value, Retyping *retyping) {
    if (is_fetch(value) || value->kind == EXPR_REAL)
        return value;
    const Expr *wide = legalize(arena, value, retyping);
    if (wide->kind == EXPR_CAST && wide->args[0]->type == TYPE_BF16)
        return wide->args[0];
    return ir_cast(arena, TYPE_BF16, wide, false);
}

static const Stmt *legalize_stmt(Arena *arena, const Stmt *stmt, void *context) {
    Retyping *retyping = context;
    if (stmt->kind == STMT_FOR && stmt->loop.mma && stmt->loop.mma->operand == TYPE_BF16)
        postproc_reject(retyping->lowering,
                        "%s on bf16 needs sm_80, and %s is %s; leave out tensorize, or use f16",
                        matrix_name(arena, stmt->loop.mma), retyping->lowering->target->name,
                        retyping->lowering->target->arch);
    const Expr **args = ARENA_ARRAY(arena, const Expr *, stmt->arg_count);
    bool stays_bf16 = stmt->kind == STMT_STORE && stmt->args[0]->type == TYPE_BF16 &&
                      !holds_computed_bf16(stmt->args[0]->buffer);
    for (int i = 0; i < stmt->arg_count; i++)
        args[i] = (stays_bf16 ? legalize_stored(arena, stmt->args[i], retyping)
                              : legalize(arena, stmt->args[i], retyping));
    return retype_own_buffer(retyping, ir_rebuild(arena, stmt, args, stmt->children));
}

void postproc_legalize_bf16_compute(Lowering *lowering) {
    Kernel *kernel = lowering->kernel;
    if (target_has_bf16(lowering->target) || !retype_find(kernel->body, TYPE_BF16))
        return;
    Retyping retyping = {lowering, promote};
    retype_tensors(&retyping);
    kernel->body = ir_rewrite(lowering->arena, kernel->body, legalize_stmt, &retyping);
}
