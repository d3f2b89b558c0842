#include "codegen/prelude.h"

#include <string.h>

bool prelude_has(const Prelude *prelude, const char *name) {
    for (int i = 0; i < prelude->names.count; i++)
        if (strcmp(prelude->names.items[i], name) == 0)
            return true;
    return false;
}

const char *prelude_define(Prelude *prelude, const char *name, const char *format, ...) {
    if (prelude_has(prelude, name))
        return name;
    Arena *arena = prelude->text.arena;
    VEC_PUSH(arena, &prelude->names, name);
    va_list arguments;
    va_start(arguments, format);
    text_printf(&prelude->text, "%s\n\n", arena_vprintf(arena, format, arguments));
    va_end(arguments);
    return name;
}
