// A test with a folder of its own.
#ifndef TUNE_TESTS_SUPPORT_SCRATCH_H
#define TUNE_TESTS_SUPPORT_SCRATCH_H

#include "base/file.h"
#include "tests/support/test.h"

/// A test that runs in a fresh working directory, and whose `*state` is a fresh arena.
#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)

int scratch_enter(void **state);
int scratch_leave(void **state);

Bytes scratch_read(Arena *arena, const char *path);
void scratch_write(const char *path, const char *text);

#endif
