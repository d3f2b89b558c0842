// The IR as text, for people: the same in every run, and never read back.
#ifndef TUNE_IR_PRINT_H
#define TUNE_IR_PRINT_H

#include "ir/program.h"

const char *ir_print_expr(Arena *arena, const Expr *expr);
const char *ir_print_program(Arena *arena, const Program *program);

/// The symbol of an infix operation as C spells it, or NULL.
const char *ir_infix_symbol(ExprKind kind);
/// As in C: a higher number binds tighter, and all that is not infix binds tightest.
int ir_precedence(ExprKind kind);

#endif
