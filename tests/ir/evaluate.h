// Plain integer evaluation, which shares no code with the simplifier or the ranges.
#ifndef TUNE_TESTS_IR_EVALUATE_H
#define TUNE_TESTS_IR_EVALUATE_H

#include "ir/expr.h"

typedef struct {
    const Var *var;
    int64_t value;
} Value;

typedef VEC(Value) Values;

int64_t evaluate_operator(ExprKind kind, int64_t a, int64_t b);
/// Of an index, or of a condition on indices. A later value of a variable hides an earlier one.
int64_t evaluate(const Expr *expr, const Values *values);

#endif
