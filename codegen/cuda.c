// Kernels and statements in CUDA C. The printer decides nothing: all it writes is in the IR.
#include "codegen/cuda.h"

#include "codegen/printer.h"
#include "codegen/value.h"
#include "ir/walk.h"

#include <inttypes.h>
#include <string.h>

static void line(Printer *printer, const char *format, ...) PRINTF_LIKE(2);

static void line(Printer *printer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_printf(&printer->text, "%*s%s\n", 4 * printer->depth, "",
                arena_vprintf(printer->arena, format, arguments));
    va_end(arguments);
}

static void print_stmt(Printer *printer, const Stmt *stmt);

static void print_block(Printer *printer, const Stmt *body) {
    int outer_count = printer->in_scope.count;
    printer->depth++;
    print_stmt(printer, body);
    printer->depth--;
    printer->in_scope.count = outer_count;
}

// Lowering repeats statements, and the copies declare the same things.
static bool enters_scope(Printer *printer, const void *declared) {
    for (int i = 0; i < printer->in_scope.count; i++)
        if (printer->in_scope.items[i] == declared)
            return false;
    VEC_PUSH(printer->arena, &printer->in_scope, declared);
    return true;
}

static const char *index_type(const Var *var) {
    return var->hi < INT32_MAX && var->lo > INT32_MIN ? "int" : "long long";
}

static const char *var_name(Printer *printer, const Var *var) {
    return names_of(&printer->names, var, var->name);
}

static bool assigns(const Stmt *stmt, void *var) {
    return stmt->kind == STMT_ASSIGN && stmt->var == var;
}

static void print_let(Printer *printer, const Stmt *let) {
    if (!enters_scope(printer, let->var))
        return;
    bool changes = ir_find(printer->kernel->body, assigns, (void *)let->var);
    line(printer,
         let->warp_uniform ? "%s%s %s = __shfl_sync(0xFFFFFFFFu, %s, 0);" : "%s%s %s = %s;",
         changes ? "" : "const ", index_type(let->var), var_name(printer, let->var),
         print_expr(printer, let->args[0]));
}

static bool is_tensor_core_work(const Stmt *stmt, void *context) {
    (void)context;
    return ir_is_op(stmt, OP_MMA) || ir_is_op(stmt, OP_WGMMA) || ir_is_op(stmt, OP_BULK_LOAD);
}

static void print_loop(Printer *printer, const Stmt *loop) {
    const char *var = var_name(printer, loop->var);
    // Left to itself the compiler unrolls a main loop too, for no gain and a longer compile.
    if (loop->loop.unroll || ir_find(loop, is_tensor_core_work, NULL))
        line(printer, loop->loop.unroll ? "#pragma unroll" : "#pragma unroll 1");
    line(printer, "for (%s %s = 0; %s < %s; %s++) {", index_type(loop->var), var, var,
         print_expr(printer, loop->args[0]), var);
    if (loop->loop.unroll)
        VEC_PUSH(printer->arena, &printer->unrolled, loop->var);
    print_block(printer, ir_body(loop));
    printer->unrolled.count -= loop->loop.unroll;
    line(printer, "}");
}

static void print_branch(Printer *printer, const Stmt *branch) {
    line(printer, "if (%s) {", print_expr(printer, branch->args[0]));
    print_block(printer, branch->children[0]);
    if (branch->child_count > 1) {
        line(printer, "} else {");
        print_block(printer, branch->children[1]);
    }
    line(printer, "}");
}

static const char *element_type(Printer *printer, const Buffer *buffer) {
    return buffer->type == TYPE_INDEX ? "unsigned long long"
                                      : codegen_type(printer->prelude, buffer->type, 1);
}

static void print_stmt(Printer *printer, const Stmt *stmt) {
    switch (stmt->kind) {
    case STMT_FOR:
        print_loop(printer, stmt);
        break;
    case STMT_IF:
        print_branch(printer, stmt);
        break;
    case STMT_LET:
        print_let(printer, stmt);
        break;
    case STMT_ASSIGN:
        line(printer, "%s = %s;", var_name(printer, stmt->var), print_expr(printer, stmt->args[0]));
        break;
    case STMT_DECLARE:
        if (enters_scope(printer, stmt->buffer))
            line(printer, "__align__(16) %s %s[%" PRId64 "];", element_type(printer, stmt->buffer),
                 print_buffer_name(printer, stmt->buffer), buffer_elements(stmt->buffer));
        break;
    case STMT_STORE:
        line(printer, "%s = %s;", print_expr(printer, stmt->args[0]),
             print_expr(printer, stmt->args[1]));
        break;
    case STMT_OP:
        line(printer, "%s;", print_op(printer, stmt));
        break;
    default:
        for (int i = 0; i < stmt->child_count; i++)
            print_stmt(printer, stmt->children[i]);
    }
}

// An output may share its pointer with an input, but only one that is read at the output's own
// index. That load feeds that store, so no order that `__restrict__` allows can change the result.
static const char *parameter(Printer *printer, const Buffer *tensor) {
    const char *type = element_type(printer, tensor), *name = print_buffer_name(printer, tensor);
    if (tensor->role == ROLE_SCALAR)
        return arena_printf(printer->arena, "%s %s", type, name);
    return arena_printf(printer->arena, "%s%s *__restrict__ %s",
                        tensor->role == ROLE_INPUT ? "const " : "", type, name);
}

static void print_signature(Printer *printer) {
    const Launch *launch = &printer->kernel->launch;
    Text *text = &printer->text;
    text_printf(text, "extern \"C\" __global__ void __launch_bounds__(%" PRId64 ", %" PRId64 ")",
                launch->threads, printer->kernel->blocks_per_sm);
    if (launch->cluster > 1)
        text_printf(text, " __cluster_dims__(%" PRId64 ", 1, 1)", launch->cluster);
    text_printf(text, "\n%s(", launch->name);
    for (int i = 0; i < launch->tensor_count; i++)
        text_printf(text, "%s\n        %s", i ? "," : "",
                    parameter(printer, printer->program->tensors.items[launch->tensors[i]]));
    for (int i = 0; i < launch->size_count; i++)
        text_printf(text, "%s\n        const int %s", i || launch->tensor_count ? "," : "",
                    var_name(printer, printer->program->sizes.items[i]));
    for (int i = 0; i < launch->map_count; i++)
        text_printf(text, "%s\n        const __grid_constant__ %s %s",
                    i || launch->tensor_count || launch->size_count ? "," : "",
                    print_tensor_map_type(printer), print_map_name(printer, i));
    text_append(text, ") {\n");
}

static const char *print_kernel(Printer *printer) {
    const Kernel *kernel = printer->kernel;
    print_signature(printer);
    printer->depth = 1;
    if (kernel->shared.count > 0)
        line(printer, "extern __shared__ __align__(1024) unsigned char shared_memory[];");
    for (int i = 0; i < kernel->shared.count; i++) {
        const SharedPlace *place = &kernel->shared.items[i];
        const char *type = element_type(printer, place->buffer);
        line(printer, "%s *const %s = (%s *)(shared_memory + %" PRId64 ");", type,
             print_buffer_name(printer, place->buffer), type, place->offset_bytes);
    }
    print_stmt(printer, kernel->body);
    text_append(&printer->text, "}\n");
    return text_string(&printer->text);
}

const char *codegen_cuda(Arena *arena, const Program *program, const Target *target) {
    Prelude prelude = {.target = target, .text = {.arena = arena}};
    Text kernels = {.arena = arena};
    for (int i = 0; i < program->kernels.count; i++) {
        Printer nameless = {arena, &prelude, program, &program->kernels.items[i], {arena}, {arena}};
        Printer printer = nameless;
        printer.names.skeleton = print_kernel(&nameless) + strlen("extern \"C\"");
        const Launch *launch = &printer.kernel->launch;
        text_printf(&kernels,
                    "%s// Launch %" PRId64 " x %" PRId64 " x %" PRId64 " blocks of %" PRId64
                    " threads, with %" PRId64 " bytes of dynamic shared memory.\n%s",
                    i ? "\n" : "", launch->grid[0], launch->grid[1], launch->grid[2],
                    launch->threads, launch->shared_bytes, print_kernel(&printer));
    }
    return arena_printf(arena, "// Generated by tune for %s.\n\n%s%s", target->arch,
                        text_string(&prelude.text), text_string(&kernels));
}
