// Logs of one small workload, for the tests that run the program.
#ifndef TUNE_TESTS_REPLAY_LOGS_H
#define TUNE_TESTS_REPLAY_LOGS_H

#include "tests/cli/program.h"

#define DOUBLING "size N\ninput A[N]: f32\noutput B[i < N] = A[i] + A[i]\n"

/// A line of a log: a measurement of DOUBLING at N = 256 on an H100, with blocks of `threads`.
/// `changes` are members that replace or join its own, in JSON with ' for ".
const char *log_line(Arena *arena, int threads, const char *changes);
/// Writes the texts, the last of which is NULL, end to end.
void log_write(Arena *arena, const char *path, const char *const *texts);
#define LOG_WRITE(arena, path, ...) log_write(arena, path, (const char *[]){__VA_ARGS__, NULL})

/// Runs a command through the shell, and fails the test with its output unless it succeeds.
const char *shell_run(Arena *arena, const char *command);
void assert_same_files(Arena *arena, const char *a, const char *b);

#endif
