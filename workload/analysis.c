#include "workload/analysis.h"

#include "ir/index.h"

static double logical_elements(const Buffer *buffer) {
    double elements = 1;
    for (int dim = 0; dim < buffer->rank; dim++)
        elements *= (double)buffer_extent(buffer, dim);
    return elements;
}

static double float_operations(const Expr *expr) {
    if (expr->kind == EXPR_LOAD)
        return 0;
    bool computes = (expr->kind >= EXPR_ADD && expr->kind <= EXPR_MAX) || expr->kind == EXPR_CALL;
    double count = computes && type_is_float(expr->type);
    for (int i = 0; i < expr->count; i++)
        count += float_operations(expr->args[i]);
    return count;
}

int64_t definition_terms(const Definition *definition) {
    int64_t terms = 1;
    for (int axis = 0; axis < definition->reduce_rank; axis++)
        terms *= index_tuned(definition->reduce_extents[axis]);
    return terms;
}

double problem_flops(const Problem *problem) {
    double flops = 0;
    for (int i = 0; i < problem->definitions.count; i++) {
        const Definition *definition = &problem->definitions.items[i];
        bool combines = definition->reducer && type_is_float(definition->buffer->type);
        flops += logical_elements(definition->buffer) * (double)definition_terms(definition) *
                 (float_operations(definition->body) + combines);
    }
    return flops;
}

double problem_min_bytes(const Problem *problem) {
    double bytes = 0;
    for (int i = 0; i < problem->parameters.count; i++) {
        const Buffer *buffer = problem->parameters.items[i];
        if (buffer->role != ROLE_SCALAR)
            bytes += logical_elements(buffer) * type_bits(buffer->type) / 8;
    }
    return bytes;
}

int problem_parameter_index(const Problem *problem, const Buffer *buffer) {
    for (int i = 0; i < problem->parameters.count; i++)
        if (problem->parameters.items[i] == buffer)
            return i;
    return -1;
}

int problem_definition_index(const Problem *problem, const Buffer *buffer) {
    for (int i = 0; i < problem->definitions.count; i++)
        if (problem->definitions.items[i].buffer == buffer)
            return i;
    return -1;
}

static bool is_var(const Expr *expr, const Var *var) {
    return expr->kind == EXPR_VAR && expr->var == var;
}

static const Expr *under_cast(const Expr *expr) {
    return expr->kind == EXPR_CAST ? expr->args[0] : expr;
}

static ProductMatrix matrix_of(const Problem *problem, const Buffer *buffer, bool transposed) {
    return (ProductMatrix){problem_parameter_index(problem, buffer), buffer->type, transposed,
                           buffer_stride(buffer, buffer->rank - 2),
                           buffer->rank == 3 ? buffer_stride(buffer, 0) : 0};
}

// Whether `factor` is an input's [row, column] or [column, row], perhaps behind the batch's index.
static bool match_operand(ProductMatrix *out, const Problem *problem, const Expr *factor,
                          const Var *row, const Var *column) {
    const Definition *sum = &problem->definitions.items[0];
    const Expr *load = under_cast(factor);
    if (load->kind != EXPR_LOAD || !type_is_float(load->type) || load->type == TYPE_F64 ||
        load->count < 2 || load->count > sum->buffer->rank)
        return false;
    if (load->count == 3 && !is_var(load->args[0], sum->axes[0]))
        return false;
    const Expr *first = load->args[load->count - 2], *second = load->args[load->count - 1];
    *out = matrix_of(problem, load->buffer, is_var(first, column));
    return out->transposed ? is_var(second, row) : is_var(first, row) && is_var(second, column);
}

// Whether the definition only casts `source`, element by element.
static bool is_cast_of(const Definition *definition, const Buffer *source) {
    const Expr *load = under_cast(definition->body);
    if (definition->reducer || load->kind != EXPR_LOAD || load->buffer != source ||
        source->role != ROLE_TEMPORARY || definition->buffer->rank != source->rank)
        return false;
    for (int dim = 0; dim < source->rank; dim++)
        if (!is_var(load->args[dim], definition->axes[dim]) ||
            buffer_extent(source, dim) != buffer_extent(definition->buffer, dim))
            return false;
    return type_is_float(definition->buffer->type);
}

bool problem_is_plain_product(PlainProduct *out, const Problem *problem) {
    int count = problem->definitions.count;
    const Definition *sum = &problem->definitions.items[0], *last = sum + count - 1;
    int rank = sum->buffer->rank;
    if (count > 2 || (count == 2 && !is_cast_of(last, sum->buffer)) || rank < 2 || rank > 3 ||
        sum->reducer != REDUCE_SUM || sum->reduce_rank != 1 || sum->body->kind != EXPR_MUL ||
        sum->body->type != TYPE_F32)
        return false;
    *out = (PlainProduct){.batch = rank == 3 ? buffer_extent(sum->buffer, 0) : 1,
                          .m = buffer_extent(sum->buffer, rank - 2),
                          .n = buffer_extent(sum->buffer, rank - 1),
                          .k = definition_terms(sum),
                          .c = matrix_of(problem, last->buffer, false)};
    const Var *i = sum->axes[rank - 2], *j = sum->axes[rank - 1], *k = sum->reduce_axes[0];
    for (int a = 0; a < 2; a++)
        if (match_operand(&out->a, problem, sum->body->args[a], i, k) &&
            match_operand(&out->b, problem, sum->body->args[1 - a], k, j))
            return true;
    return false;
}
