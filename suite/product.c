#include "suite/product.h"

#include "base/text.h"

#include <string.h>

bool product_forms_equal(const ProductForm *a, const ProductForm *b) {
    return strcmp(a->type, b->type) == 0 && a->a_transposed == b->a_transposed &&
           a->b_transposed == b->b_transposed && a->batched == b->batched &&
           a->biased == b->biased && a->pitched == b->pitched;
}

static const char *product_name(Arena *arena, const ProductForm *form) {
    return arena_printf(arena, "%s%s%s%s%s_%s", form->batched ? "batch_" : "",
                        form->b_transposed ? "linear" : "matmul", form->a_transposed ? "_at" : "",
                        form->biased ? "_bias" : "", form->pitched ? "_pitched" : "", form->type);
}

static const char *pitch(Arena *arena, const ProductForm *form, char matrix) {
    return form->pitched ? arena_printf(arena, " pitch LD%c", matrix) : "";
}

static Bytes product_source(Arena *arena, const ProductForm *form) {
    const char *type = form->type, *sum = strcmp(type, "f64") == 0 ? "f64" : "f32";
    const char *extent = form->batched ? "BATCH, " : "", *index = form->batched ? "b, " : "";
    const char *axes = form->batched ? "b < BATCH, i < M, j < N" : "i < M, j < N";
    Text text = {.arena = arena};
    text_printf(&text, "size %sM, N, K%s\n", extent, form->pitched ? ", LDA, LDB, LDC" : "");
    text_printf(&text, "input A[%s%s]%s: %s\n", extent, form->a_transposed ? "K, M" : "M, K",
                pitch(arena, form, 'A'), type);
    text_printf(&text, "input B[%s%s]%s: %s\n", extent, form->b_transposed ? "N, K" : "K, N",
                pitch(arena, form, 'B'), type);
    if (form->biased)
        text_printf(&text, "input bias[N]: %s\n", type);
    text_printf(&text, "let acc[%s] = sum(k < K, %s(A[%s%s]) * %s(B[%s%s]))\n", axes, sum, index,
                form->a_transposed ? "k, i" : "i, k", sum, index,
                form->b_transposed ? "j, k" : "k, j");
    text_printf(&text, "output C[%s]%s = %s(acc[%si, j]%s)\n", axes, pitch(arena, form, 'C'), type,
                index, form->biased ? arena_printf(arena, " + %s(bias[j])", sum) : "");
    return (Bytes){text.chars, text.length};
}

tune_status product_workload(const Workload **out, Arena *arena, const ProductForm *form) {
    const char *name = product_name(arena, form);
    return workload_parse(out, arena, name, name, product_source(arena, form));
}
