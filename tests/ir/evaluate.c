#include "tests/ir/evaluate.h"

#include "tests/support/test.h"

static int64_t quotient_down(int64_t a, int64_t b) {
    if (b == 0)
        FAIL("an index divides by zero");
    int64_t quotient = a / b;
    return (b > 0 ? quotient * b > a : quotient * b < a) ? quotient - 1 : quotient;
}

int64_t evaluate_operator(ExprKind kind, int64_t a, int64_t b) {
    switch (kind) {
    case EXPR_ADD:
        return a + b;
    case EXPR_SUB:
        return a - b;
    case EXPR_MUL:
        return a * b;
    case EXPR_DIV:
        return quotient_down(a, b);
    case EXPR_MOD:
        return a - quotient_down(a, b) * b;
    case EXPR_SHL:
        return a * (INT64_C(1) << b);
    case EXPR_SHR:
        return quotient_down(a, INT64_C(1) << b);
    case EXPR_BIT_AND:
    case EXPR_AND:
        return a & b;
    case EXPR_BIT_OR:
    case EXPR_OR:
        return a | b;
    case EXPR_BIT_XOR:
        return a ^ b;
    case EXPR_MIN:
        return a < b ? a : b;
    case EXPR_MAX:
        return a < b ? b : a;
    case EXPR_LT:
        return a < b;
    case EXPR_LE:
        return a <= b;
    case EXPR_EQ:
        return a == b;
    case EXPR_NE:
        return a != b;
    default:
        FAIL("kind %d is no operator on indices", kind);
    }
}

static int64_t value_of(const Var *var, const Values *values) {
    for (int i = values->count - 1; i >= 0; i--)
        if (values->items[i].var == var)
            return values->items[i].value;
    FAIL("'%s' has no value", var->name);
}

int64_t evaluate(const Expr *expr, const Values *values) {
    switch (expr->kind) {
    case EXPR_INT:
        return expr->value;
    case EXPR_VAR:
        return value_of(expr->var, values);
    case EXPR_SUM: {
        int64_t sum = expr->value;
        for (int i = 0; i < expr->count; i++)
            sum += expr->factors[i] * evaluate(expr->args[i], values);
        return sum;
    }
    case EXPR_NOT:
        return !evaluate(expr->args[0], values);
    case EXPR_SELECT:
        return evaluate(expr->args[evaluate(expr->args[0], values) ? 1 : 2], values);
    default:
        return evaluate_operator(expr->kind, evaluate(expr->args[0], values),
                                 evaluate(expr->args[1], values));
    }
}
