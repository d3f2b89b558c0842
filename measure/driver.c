#include "measure/driver.h"

#include "base/locate.h"

#include <dlfcn.h>

#define ROW(function) SYMBOL_ROW(Driver, function)
static const Symbol symbols[] = {DRIVER_FUNCTIONS(ROW)};

tune_status driver_open(Driver *out, const char *path) {
    *out = (Driver){0};
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return error_set(TUNE_ERR_UNAVAILABLE, "no CUDA driver: %s", dlerror());
    TRY(symbols_load(out, library, path, symbols, COUNT_OF(symbols)));
    out->emulator = dlsym(library, EMULATOR_SYMBOL);

    CUresult result = out->cuInit(0);
    if (result == CUDA_ERROR_STUB_LIBRARY)
        return error_set(TUNE_ERR_UNAVAILABLE, "%s is the CUDA toolkit's stub, not a driver", path);
    if (result == CUDA_ERROR_NO_DEVICE && !out->emulator)
        return error_set(TUNE_ERR_UNAVAILABLE, "the CUDA driver finds no GPU");
    return driver_status(out, result, "cuInit") == TUNE_OK ? TUNE_OK : TUNE_ERR_UNAVAILABLE;
}

void driver_explain(const Driver *driver, CUresult result, const char *call) {
    // The next call into the emulator may invalidate the text of its fault.
    const char *fault = driver->emulator ? driver->emulator->fault() : "";
    error_format("%s%s", fault[0] ? ": " : "", fault);
    const char *name = NULL;
    driver->cuGetErrorName(result, &name);
    error_format("%s failed with %s (%d)%s", call, name ? name : "an unknown error", (int)result,
                 error_message());
}

const char *driver_emulator_path(Arena *arena) {
    return locate_file(arena, "emulator/" SYSTEM_DRIVER, NULL);
}
