// What the fuzz targets share. A target aborts where the product breaks a promise.
#ifndef TUNE_TESTS_FUZZ_FUZZ_H
#define TUNE_TESTS_FUZZ_FUZZ_H

#include "base/file.h"

#include <stdbool.h>

/// Each target defines this. `input` ends in a NUL, and it and the arena last for the call.
void fuzz_one(Arena *arena, Bytes input);

/// libFuzzer's entry point.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define PROMISE(condition) ((condition) ? (void)0 : fuzz_broken(#condition))
_Noreturn void fuzz_broken(const char *promise);

/// Whether a call succeeded. A failure must have left a message.
bool fuzz_accepted(tune_status status);
/// The path of a file that holds `contents` until the next call.
const char *fuzz_file(Arena *arena, Bytes contents);

#endif
