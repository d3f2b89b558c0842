#include "base/locate.h"

#include <libgen.h>
#include <limits.h>
#include <unistd.h>

static const char *find_in(Arena *arena, const char *folder, const char *name) {
    const char *path = arena_printf(arena, "%s/%s", folder, name);
    return access(path, F_OK) == 0 ? path : NULL;
}

const char *locate_file(Arena *arena, const char *name, const char *folder) {
    char program[PATH_MAX] = "";
    const char *path = NULL;
    if (readlink("/proc/self/exe", program, sizeof program - 1) > 0)
        path = find_in(arena, dirname(program), name);
    return path ? path : find_in(arena, folder, name);
}
