#include "codegen/host_index.h"

#include "base/text.h"
#include "ir/print.h"

#include <inttypes.h>

static const char *sum_of(Arena *arena, const Expr *sum, const char *const *terms) {
    Text text = {.arena = arena};
    for (int i = 0; i < sum->count; i++) {
        text_printf(&text, "%s%s", i ? " + " : "(", terms[i]);
        if (sum->factors[i] != 1)
            text_printf(&text, " * %" PRId64, sum->factors[i]);
    }
    if (sum->value)
        text_printf(&text, " + %" PRId64, sum->value);
    text_append(&text, ")");
    return text_string(&text);
}

static const char *operation(Arena *arena, const Expr *expr, const char *a, const char *b) {
    bool rounds_down = expr->args[0]->lo < 0;
    if (expr->kind == EXPR_MIN || expr->kind == EXPR_MAX)
        return arena_printf(arena, "(%s %c %s ? %s : %s)", a, expr->kind == EXPR_MIN ? '<' : '>', b,
                            a, b);
    if (expr->kind == EXPR_DIV && rounds_down)
        return arena_printf(arena, "(%s / %s - (%s %% %s < 0))", a, b, a, b);
    if (expr->kind == EXPR_MOD && rounds_down)
        return arena_printf(arena, "((%s %% %s + %s) %% %s)", a, b, b, b);
    return arena_printf(arena, "((int64_t)%s %s %s)", a, ir_infix_symbol(expr->kind), b);
}

const char *codegen_host_index(Arena *arena, const Expr *expr, const char *const *names) {
    if (expr->kind == EXPR_VAR)
        return names[expr->var->position];
    if (expr->kind == EXPR_INT)
        return arena_printf(arena, "%" PRId64, expr->value);
    const char **args = ARENA_ARRAY(arena, const char *, expr->count);
    for (int i = 0; i < expr->count; i++)
        args[i] = codegen_host_index(arena, expr->args[i], names);
    switch (expr->kind) {
    case EXPR_SUM:
        return sum_of(arena, expr, args);
    case EXPR_NOT:
        return arena_printf(arena, "!%s", args[0]);
    case EXPR_SELECT:
        return arena_printf(arena, "(%s ? %s : %s)", args[0], args[1], args[2]);
    default:
        return operation(arena, expr, args[0], args[1]);
    }
}
