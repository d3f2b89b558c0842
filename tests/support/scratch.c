#define _XOPEN_SOURCE 700 // NOLINT(bugprone-reserved-identifier): for nftw
#include "tests/support/scratch.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

static const char *folder;

int scratch_enter(void **state) {
    test_arena_open(state);
    folder = mkdtemp(arena_strdup(*state, "/tmp/tune-test-XXXXXX"));
    return folder ? chdir(folder) : -1;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk) {
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

int scratch_leave(void **state) {
    int failed = chdir("/") || nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    test_arena_close(state);
    return failed;
}

Bytes scratch_read(Arena *arena, const char *path) {
    Bytes bytes;
    assert_ok(file_read(&bytes, arena, path, (size_t)64 << 20));
    return bytes;
}

void scratch_write(const char *path, const char *text) {
    assert_ok(file_write(path, (Bytes){text, strlen(text)}));
}
