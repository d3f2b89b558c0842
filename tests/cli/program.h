// Runs the built program as a user does, in the current folder, with no GPU in sight.
#ifndef TUNE_TESTS_CLI_PROGRAM_H
#define TUNE_TESTS_CLI_PROGRAM_H

#include "tests/support/scratch.h"

#include <jansson.h>
#include <sys/types.h>

#define EXAMPLES "'" SOURCE_DIR "/examples'"

typedef struct {
    const char *out, *err;
} Printed;

/// `arguments` go through the shell. The output goes to the files `out` and `err`.
pid_t program_start(Arena *arena, const char *arguments);
/// Fails the test unless the program exits with `status`.
Printed program_finish(Arena *arena, pid_t program, int status);
Printed program_run(Arena *arena, int status, const char *arguments);

/// The member at a path such as "best.source" of the one JSON object that was printed. A string
/// comes bare, anything else as compact JSON.
const char *printed_member(Arena *arena, Printed printed, const char *path);
double printed_number(Arena *arena, Printed printed, const char *path);

#endif
