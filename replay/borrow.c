#include "replay/borrow.h"

#include "codegen/backend.h"
#include "measure/runner.h"

tune_status borrow_check(Arena *arena, const Variant *variant) {
    const Target *target = variant->target;
    Image image;
    TRY(backend_compile(&image, arena, backend_source(arena, &variant->program, target), target));
    Executable executable = executable_make(arena, variant->problem, &variant->program, &image);
    Runner *runner;
    TRY(runner_open(&runner, &(RunnerOptions){.target = target, .device = DEVICE_EMULATOR}));
    tune_status status = runner->check(runner, &(CheckReport){0}, &executable, &(CheckOptions){0});
    runner_close(runner);
    return status;
}
