#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): for dladdr1 and dlinfo
#include "base/locate.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <link.h>
#include <unistd.h>

static const char *find_in(Arena *arena, const char *folder, const char *name) {
    const char *path = arena_printf(arena, "%s/%s", folder, name);
    if (access(path, F_OK) != 0)
        path = arena_printf(arena, "%s/tune/%s", folder, name);
    return access(path, F_OK) == 0 ? path : NULL;
}

static const char *find_beside(Arena *arena, struct link_map *module, const char *name) {
    char path[PATH_MAX] = "";
    if (module->l_name[0]) // A library; the program has no name here.
        return dlinfo(module, RTLD_DI_ORIGIN, path) == 0 ? find_in(arena, path, name) : NULL;
    return readlink("/proc/self/exe", path, sizeof path - 1) > 0
               ? find_in(arena, dirname(path), name)
               : NULL;
}

static const char *find_among_libraries(Arena *arena, struct link_map *module, const char *name) {
    Dl_serinfo size;
    dlinfo(module, RTLD_DI_SERINFOSIZE, &size);
    Dl_serinfo *search = arena_alloc(arena, size.dls_size + sizeof size);
    *search = size;
    dlinfo(module, RTLD_DI_SERINFO, search);
    const Dl_serpath *folders = search->dls_serpath;
    const char *path = NULL;
    // An empty entry stands for the working directory, from which nothing is to be run.
    for (unsigned i = 0; i < search->dls_cnt && !path; i++)
        if (folders[i].dls_name[0] == '/')
            path = find_in(arena, folders[i].dls_name, name);
    return path;
}

const char *locate_file(Arena *arena, const char *name, const char *fallback) {
    static const char landmark = 0;
    struct link_map *module = NULL; // Which glibc also takes as a handle.
    const char *path = NULL;
    if (dladdr1(&landmark, &(Dl_info){0}, (void **)&module, RTLD_DL_LINKMAP)) {
        path = find_beside(arena, module, name);
        path = path ? path : find_among_libraries(arena, module, name);
    }
    return path || !fallback ? path : find_in(arena, fallback, name);
}
