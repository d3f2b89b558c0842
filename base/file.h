#ifndef TUNE_BASE_FILE_H
#define TUNE_BASE_FILE_H

#include "base/arena.h"
#include "base/error.h"

typedef struct {
    const char *data; // Followed by a NUL that `size` does not count.
    size_t size;
} Bytes;

/// Reads a whole file or pipe, and refuses one of more than `max_bytes`.
tune_status file_read(Bytes *out, Arena *arena, const char *path, size_t max_bytes);
tune_status file_write(const char *path, Bytes bytes);
/// Whoever reads `path` sees the old file or the new one, also if this process is killed.
tune_status file_replace(Arena *arena, const char *path, Bytes bytes);
/// With the folders above it. One that exists is fine.
tune_status file_make_folder(Arena *arena, const char *path);

#endif
