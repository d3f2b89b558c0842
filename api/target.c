#include "api/target.h"

#include "measure/runner.h"

#include <strings.h>

tune_status api_find_target(Target *out, const char *name) {
    if (name && strcasecmp(name, "auto") != 0)
        return target_find(out, name);
    Runner *runner;
    TRY(runner_open(&runner, &(RunnerOptions){0}));
    *out = runner->target;
    runner_close(runner);
    return TUNE_OK;
}
