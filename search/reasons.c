#include "search/reasons.h"

#include <string.h>

void reasons_add(Reasons *reasons, const char *name, const char *message) {
    int i = 0;
    while (i < reasons->kinds.count && strcmp(reasons->kinds.items[i].name, name) != 0)
        i++;
    if (i == reasons->kinds.count)
        VEC_PUSH(reasons->arena, &reasons->kinds,
                 (tune_reason){.name = arena_strdup(reasons->arena, name),
                               .example = arena_strdup(reasons->arena, message)});
    tune_reason *kinds = reasons->kinds.items, counted = kinds[i];
    counted.count++;
    for (; i > 0 && kinds[i - 1].count < counted.count; i--)
        kinds[i] = kinds[i - 1];
    kinds[i] = counted;
}

const tune_reason *reasons_list(Arena *arena, const Reasons *reasons) {
    const tune_reason *list = NULL;
    for (int i = reasons->kinds.count - 1; i >= 0; i--) {
        const tune_reason *kind = &reasons->kinds.items[i];
        list = ARENA_NEW(arena, tune_reason, list, arena_strdup(arena, kind->name), kind->count,
                         arena_strdup(arena, kind->example));
    }
    return list;
}
