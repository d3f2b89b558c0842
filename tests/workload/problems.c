#include "tests/workload/problems.h"

tune_status try_problem(const Problem **out, Arena *arena, const char *workload,
                        const char *shape) {
    const Workload *parsed;
    TRY(strchr(workload, ' ')
            ? workload_parse(&parsed, arena, "w", "w", (Bytes){workload, strlen(workload)})
            : workload_load(&parsed, arena, workload));
    return workload_bind(out, arena, parsed, shape);
}

const Problem *problem_of(Arena *arena, const char *workload, const char *shape) {
    const Problem *problem;
    assert_ok(try_problem(&problem, arena, workload, shape));
    return problem;
}
