#include "base/symbols.h"

#include <dlfcn.h>
#include <string.h>

tune_status symbols_load(void *table, void *library, const char *path, const Symbol *symbols,
                         size_t count) {
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address)
            return error_set(TUNE_ERR_UNAVAILABLE, "%s is too old: it has no %s", path,
                             symbols[i].name);
        memcpy((char *)table + symbols[i].offset, (const void *)&address, sizeof address);
    }
    return TUNE_OK;
}
