// Gives a fuzz target the files that are named, in builds without libFuzzer.
#include "tests/fuzz/fuzz.h"

#include <stdio.h>

enum { MAX_INPUT_BYTES = 1 << 20 };

int main(int argc, char **argv) {
    PROMISE(argc > 1);
    for (int i = 1; i < argc; i++) {
        Arena *arena = arena_new();
        Bytes input;
        PROMISE(file_read(&input, arena, argv[i], MAX_INPUT_BYTES) == TUNE_OK);
        fprintf(stderr, "%s\n", argv[i]);
        LLVMFuzzerTestOneInput((const uint8_t *)input.data, input.size);
        arena_free(arena);
    }
    return 0;
}
