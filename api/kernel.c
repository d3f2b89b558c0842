// A kernel's way from its schedule to checked machine code. Each step is taken when first needed.
#include "api/kernel.h"

#include "codegen/backend.h"
#include "ir/print.h"
#include "measure/other_sizes.h"
#include "measure/pool.h"
#include "search/model.h"
#include "search/plain.h"

// Legalization may have retyped the program's parameters; the problem has them as declared.
static void list_tensors(tune_kernel *kernel) {
    const Problem *problem = kernel->problem->problem;
    const Program *program = &kernel->program;
    kernel->tensors = ARENA_ARRAY(kernel->arena, KernelTensor, program->tensors.count);
    for (int i = 0; i < program->tensors.count; i++) {
        const Buffer *buffer = i < problem->parameters.count ? problem->parameters.items[i]
                                                             : program->tensors.items[i];
        kernel->tensors[i] = (KernelTensor){buffer, buffer_dynamic_bytes(kernel->arena, buffer)};
    }
}

tune_kernel *api_kernel_new(Arena *arena, const tune_problem *problem, const char *schedule,
                            const Program *program) {
    tune_kernel *kernel = ARENA_NEW(arena, tune_kernel, .arena = arena, .problem = problem,
                                    .schedule = schedule, .program = *program);
    kernel->program.arena = arena;
    list_tensors(kernel);
    return kernel;
}

static tune_status explain_rejection(const tune_problem *problem, const char *rejected_by) {
    return error_set(TUNE_ERR_REJECTED, "rejected for %s by %s: %s", problem->target.name,
                     rejected_by, error_message());
}

static tune_status lower(Program *out, const char **text, Arena *arena, const tune_problem *problem,
                         const char *schedule) {
    Pipeline pipeline;
    TRY(postproc_bind(&pipeline, &problem->target, NULL));
    Schedule *sched = sched_new(arena, problem->problem);
    TRY(sched_parse(sched, arena_strdup(arena, schedule), "schedule"));
    *text = sched_text(sched);
    TRY(sched_build(out, sched));
    const char *rejected_by;
    return postproc_run(&pipeline, out, &rejected_by) == TUNE_OK
               ? TUNE_OK
               : explain_rejection(problem, rejected_by);
}

tune_status api_kernel_lower(tune_kernel **out, const tune_problem *problem, const char *schedule) {
    Arena *arena = arena_new();
    Program program;
    const char *text;
    tune_status status = lower(&program, &text, arena, problem, schedule);
    *out = status == TUNE_OK ? api_kernel_new(arena, problem, text, &program) : NULL;
    if (status != TUNE_OK)
        arena_free(arena);
    return status;
}

static tune_status choose_schedule(const char **out, tune_context *context,
                                   const tune_problem *problem) {
    const tune_record *record;
    tune_status status = tune_best(&record, context, problem);
    TRY(status == TUNE_ERR_NOT_FOUND ? tune_pick(&record, context, problem) : status);
    *out = record->schedule;
    return TUNE_OK;
}

tune_status tune_kernel_open(tune_kernel **out, tune_context *context, const tune_problem *problem,
                             const char *schedule) {
    *out = NULL;
    REQUIRE(context);
    REQUIRE(problem);
    if (!schedule)
        TRY(choose_schedule(&schedule, context, problem));
    TRY(api_kernel_lower(out, problem, schedule));
    const char *rejected_by;
    if (api_verify(context, *out, &rejected_by) == TUNE_OK)
        return TUNE_OK;
    tune_kernel_close(*out);
    *out = NULL;
    return explain_rejection(problem, rejected_by);
}

void tune_kernel_close(tune_kernel *kernel) {
    if (!kernel)
        return;
    arena_free(kernel->description);
    arena_free(kernel->arena);
}

const char *tune_kernel_schedule(const tune_kernel *kernel) {
    return kernel->schedule;
}

const char *tune_kernel_ir(tune_kernel *kernel) {
    if (!kernel->ir)
        kernel->ir = ir_print_program(kernel->arena, &kernel->program);
    return kernel->ir;
}

const char *tune_kernel_source(tune_kernel *kernel) {
    if (!kernel->source)
        kernel->source = backend_source(kernel->arena, &kernel->program, &kernel->problem->target);
    return kernel->source;
}

double tune_kernel_estimate_us(tune_kernel *kernel) {
    if (kernel->estimate_us == 0)
        kernel->estimate_us = model_estimate(&kernel->program, &kernel->problem->target).time_us;
    return kernel->estimate_us;
}

void api_kernel_adopt(tune_kernel *kernel, const Image *image) {
    kernel->executable =
        executable_make(kernel->arena, kernel->problem->problem, &kernel->program, image);
    kernel->image =
        ARENA_NEW(kernel->arena, tune_image, .architecture = kernel->problem->target.arch,
                  .binary = image->cubin.data, .binary_bytes = image->cubin.size, .ptx = image->ptx,
                  .registers = image->most.registers, .spill_bytes = image->most.spill_bytes);
}

tune_status tune_kernel_compile(const tune_image **out, tune_kernel *kernel) {
    *out = NULL;
    REQUIRE(kernel);
    if (!kernel->image) {
        Image image;
        TRY(pool_compile(&image, kernel->arena, tune_kernel_source(kernel),
                         &kernel->problem->target));
        api_kernel_adopt(kernel, &image);
    }
    *out = kernel->image;
    return TUNE_OK;
}

tune_status tune_kernel_check(tune_kernel *kernel) {
    TRY(tune_kernel_compile(&(const tune_image *){NULL}, kernel));
    Runner *runner;
    TRY(runner_open(&runner, &(RunnerOptions){.target = &kernel->problem->target}));
    Arena *scratch = arena_new();
    CheckOptions options = {0};
    tune_status status = plain_compile(&options.plain, scratch, kernel->problem->problem, runner);
    if (status == TUNE_OK)
        status = runner->check(runner, &(CheckReport){0}, &kernel->executable, &options);
    if (status == TUNE_OK)
        status = check_other_sizes(runner, &kernel->executable, &options);
    runner_close(runner);
    arena_free(scratch);
    return status;
}
