#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Arena *arena = arena_new();
    error_format("%s", "");
    fuzz_one(arena, (Bytes){arena_strndup(arena, size ? (const char *)data : "", size), size});
    arena_free(arena);
    return 0;
}

void fuzz_broken(const char *promise) {
    fprintf(stderr, "broken promise: %s\nthe latest message: %s\n", promise, error_message());
    abort();
}

bool fuzz_accepted(tune_status status) {
    PROMISE(status == TUNE_OK || error_message()[0] != '\0');
    return status == TUNE_OK;
}

const char *fuzz_file(Arena *arena, Bytes contents) {
    static FILE *file;
    if (!file)
        file = tmpfile();
    PROMISE(file && ftruncate(fileno(file), 0) == 0);
    PROMISE(pwrite(fileno(file), contents.data, contents.size, 0) == (ssize_t)contents.size);
    return arena_printf(arena, "/dev/fd/%d", fileno(file));
}
