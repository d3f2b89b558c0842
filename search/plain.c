#include "search/plain.h"

#include "measure/work.h"
#include "search/space.h"

enum { MOST_SCALAR_WORK = 1 << 26 };

tune_status plain_compile_in(const Executable **out, Arena *arena, const Problem *problem,
                             const Runner *runner, Pool *pool) {
    *out = NULL;
    if (runner->device.emulated || runner->device.is_callers)
        return TUNE_OK;
    Schedule *sched = sched_new(arena, problem);
    // Scalar loops would keep a cpu on a large problem for minutes.
    bool needs_tiles = runner->target.cpu && problem_work(problem) > MOST_SCALAR_WORK;
    TRY(needs_tiles ? rules_apply(sched, &runner->target, NULL) : rules_apply_plain(sched));
    Pipeline pipeline;
    TRY(postproc_bind(&pipeline, &runner->target, NULL));
    Program *program = ARENA_ARRAY(arena, Program, 1);
    TRY(schedule_lower(program, &(const char *){NULL}, arena, problem, &pipeline, sched_text(sched),
                       "plain"));
    Image *image = ARENA_ARRAY(arena, Image, 1);
    const char *source = backend_source(arena, program, &runner->target);
    TRY(pool_wait(image, arena, pool, pool_submit(pool, source, &runner->target)));
    Executable plain = executable_make(arena, problem, program, image);
    *out = arena_copy(arena, &plain, sizeof plain);
    return TUNE_OK;
}

tune_status plain_compile(const Executable **out, Arena *arena, const Problem *problem,
                          const Runner *runner) {
    Pool *pool;
    TRY(pool_open(&pool, 1));
    tune_status status = plain_compile_in(out, arena, problem, runner, pool);
    pool_close(pool);
    return status;
}
