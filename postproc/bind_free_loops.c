// Gives a kernel in which nothing is bound a thread for each iteration of its outer loops.
#include "postproc/nest.h"
#include "postproc/passes.h"

enum { BLOCK_THREADS = 256 };

static bool needs_its_threads(const Stmt *stmt, void *context) {
    (void)context;
    if (stmt->kind == STMT_PRODUCE)
        return stmt->buffer->scope == SCOPE_SHARED;
    return stmt->kind == STMT_FOR && (stmt->loop.binding || stmt->loop.mma || stmt->loop.bulk_copy);
}

static bool is_free(const Stmt *loop, void *context) {
    return nest_is_spatial_loop(loop, context) && !loop->loop.vectorize && !loop->loop.unroll &&
           !loop->loop.pipeline_depth && !loop->loop.roles;
}

static const Stmt *bind_nest(Arena *arena, const Stmt *stmt) {
    if (stmt->kind == STMT_PRODUCE)
        return ir_with_body(arena, stmt, bind_nest(arena, ir_body(stmt)));
    Nest nest = nest_peel(arena, stmt, is_free);
    int64_t count = nest_iterations(&nest);
    int64_t threads = min_i64(BLOCK_THREADS, round_up(count, WARP_THREADS));
    if (count == 1)
        return stmt;
    const Var *block = ir_new_var(arena, "block", 0, ceil_div(count, threads) - 1);
    const Var *thread = ir_new_var(arena, "in_block", 0, threads - 1);
    const Expr *index = ir_mad(arena, ir_var(arena, block), threads, ir_var(arena, thread));
    Substitutions values = nest_iteration(arena, &nest, index);
    const Stmt *body = ir_if(arena, ir_lt(arena, index, ir_int(arena, count)),
                             ir_stmt_substitute(arena, nest.body, &values));
    return ir_bound_loop(arena, block, BIND_BLOCK_X,
                         ir_bound_loop(arena, thread, BIND_THREAD_X, body));
}

void postproc_bind_free_loops(Lowering *lowering) {
    Kernel *kernel = lowering->kernel;
    if (!ir_find(kernel->body, needs_its_threads, NULL))
        kernel->body = bind_nest(lowering->arena, kernel->body);
}
