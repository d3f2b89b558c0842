#include "replay/stale.h"

#include "base/text.h"
#include "codegen/backend.h"
#include "measure/driver.h"

#include <dlfcn.h>
#include <string.h>

static const char *cuda_version_text(Arena *arena, int version) {
    return arena_printf(arena, "%d.%d", version / 1000, version % 1000 / 10);
}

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
    return cuda_version_text(arena, version);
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
    if (record->compiler_version && backend_version(&compiler, arena, target) == TUNE_OK)
        compare(&differences, target->cpu ? "the compiler" : "NVRTC", record->compiler_version,
                compiler);
    if (record->driver_version && !target->cpu)
        compare(&differences, "the driver for CUDA", record->driver_version, driver_version(arena));
    return differences.chars;
}

const char *record_quick_staleness(Arena *arena, const Record *record, const Target *target) {
    Record doubtful = *record;
    if (record->compiler_version &&
        strcmp(record->compiler_version, cuda_version_text(arena, CUDA_VERSION)) == 0)
        doubtful.compiler_version = NULL;
    return record_staleness(arena, &doubtful, target);
}
