#include "replay/stale.h"

#include "base/text.h"
#include "codegen/backend.h"
#include "measure/driver.h"

#include <dlfcn.h>
#include <string.h>

// The driver tells its version without being initialized, so no GPU is touched.
static const char *driver_version(Arena *arena) {
    void *library = dlopen(SYSTEM_DRIVER, RTLD_NOW | RTLD_LOCAL);
    if (!library || dlsym(library, EMULATOR_SYMBOL))
        return NULL;
    __typeof__(cuDriverGetVersion) *get_version;
    *(void **)&get_version = dlsym(library, "cuDriverGetVersion");
    int version;
    if (!get_version || get_version(&version) != CUDA_SUCCESS)
        return NULL;
    return arena_printf(arena, "%d.%d", version / 1000, version % 1000 / 10);
}

static void compare(Text *differences, const char *what, const char *then, const char *now) {
    if (then && now && strcmp(then, now) != 0)
        text_printf(differences, "%s %s %s (here %s)", differences->length ? "," : "made with",
                    what, then, now);
}

const char *record_staleness(Arena *arena, const Record *record, const Target *target) {
    Text differences = {.arena = arena};
    compare(&differences, "tune", record->tune_version, TUNE_VERSION);
    const char *compiler;
    if (backend_version(&compiler, arena, target) == TUNE_OK)
        compare(&differences, target->cpu ? "the compiler" : "NVRTC", record->compiler_version,
                compiler);
    if (record->driver_version && !target->cpu)
        compare(&differences, "the driver for CUDA", record->driver_version, driver_version(arena));
    return differences.chars;
}
