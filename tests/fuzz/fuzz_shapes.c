// A list of shapes, as CSV or from TunableOp, or a model's config.json.
#include "tests/fuzz/fuzz.h"

#include "suite/suite.h"

static void expect_problems(Arena *arena, const Suite *suite) {
    PROMISE(suite->entries.count > 0);
    for (int i = 0; i < suite->entries.count; i++) {
        const SuiteEntry *entry = &suite->entries.items[i];
        const Problem *problem;
        PROMISE(entry->count > 0);
        PROMISE(workload_bind(&problem, arena, entry->workload, entry->shape) == TUNE_OK);
    }
}

static void read_shapes(Arena *arena, Bytes input, const char *workload) {
    Suite suite = {arena};
    PROMISE(!workload || workload_load(&suite.workload, arena, workload) == TUNE_OK);
    if (fuzz_accepted(suite_read_shapes(&suite, "fuzz", input)))
        expect_problems(arena, &suite);
}

static void read_model(Arena *arena, Bytes input, int64_t shards) {
    Suite suite = {arena, .sweep = {.name = "M"}};
    PROMISE(sweep_read_values(&suite.sweep, arena, "tokens", "1,16") == TUNE_OK);
    if (fuzz_accepted(suite_read_model(&suite, "fuzz", input, shards)))
        expect_problems(arena, &suite);
}

void fuzz_one(Arena *arena, Bytes input) {
    if (input.data[0] == '{')
        read_model(arena, input, 1 + (int64_t)input.size % 4);
    else
        read_shapes(arena, input, input.size % 4 ? NULL : "gemm_bf16");
}
