#include "db/json.h"

#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

json_t *json_text(const char *text) {
    json_t *value = text ? json_string(text) : json_null();
    if (value)
        return value;
    Arena *arena = arena_new();
    char *ascii = arena_strdup(arena, text);
    for (char *c = ascii; *c; c++)
        if (*c & 0x80)
            *c = '?';
    value = json_string(ascii);
    arena_free(arena);
    return value;
}

json_t *json_shape(const char *shape) {
    json_t *sizes = json_object();
    for (const char *equals; shape && (equals = strchr(shape, '='));) {
        char *end;
        json_object_setn_new(sizes, shape, (size_t)(equals - shape),
                             json_integer(strtoll(equals + 1, &end, 10)));
        shape = *end == ',' ? end + 1 : NULL;
    }
    return sizes;
}
