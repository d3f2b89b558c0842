#include "tests/postproc/fixture.h"

const char *fixture_wgmma(Arena *arena) {
    return EDITED(arena, example_schedule(arena, "matmul-wgmma"), "C.j, 256", "C.j, 32", "n256",
                  "n32", "Bs, 128", "Bs, 64", "Cs, 128", "Cs, 64");
}

const char *fixture_mma(Arena *arena) {
    return EDITED(arena, example_schedule(arena, "matmul-mma"), "2, 64)", "2, 16)", "Bs, 128",
                  "Bs, 64");
}

const Expr *fixture_vector(Arena *arena, Type type, Scope scope, int64_t first, int lanes) {
    const Expr *index = ir_int(arena, first);
    return ir_load_vector(arena, buffer_new_array(arena, "array", type, scope, 256), &index, lanes);
}

tune_status fixture_apply(Arena *arena, void (*postproc)(Lowering *), const char *target,
                          Kernel kernel) {
    Target gpu;
    assert_ok(target_find(&gpu, target));
    Lowering lowering = {arena, &gpu, &(Program){arena}, &kernel};
    postproc(&lowering);
    return lowering.status;
}
