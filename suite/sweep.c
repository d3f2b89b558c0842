// The values of one size, as they are typed on the command line.
#include "suite/readers.h"

#include <string.h>

// The text before the next comma, without the spaces around it. `*rest` is NULL after the last.
static char *next_item(Arena *arena, const char **rest) {
    const char *start = *rest + strspn(*rest, " ");
    size_t length = strcspn(start, ",");
    *rest = start[length] ? start + length + 1 : NULL;
    while (length > 0 && start[length - 1] == ' ')
        length--;
    return arena_strndup(arena, start, length);
}

// The values are kept distinct and rising.
static tune_status add_value(Sweep *sweep, Arena *arena, const char *what, const char *item) {
    const char *end = item + strspn(item, " ");
    int64_t value;
    if (!read_digits(&value, &end) || *end || value == 0)
        return error_set(TUNE_ERR_ARGUMENT,
                         "%s takes whole numbers from 1 to %lld, such as 1,16,128, not '%.64s'",
                         what, (long long)SUITE_MAX_NUMBER, item);
    int at = 0;
    while (at < sweep->values.count && sweep->values.items[at] < value)
        at++;
    if (at < sweep->values.count && sweep->values.items[at] == value)
        return TUNE_OK;
    if (sweep->values.count == SUITE_MAX_SWEEP)
        return error_set(TUNE_ERR_ARGUMENT, "%s takes at most %d values", what, SUITE_MAX_SWEEP);
    VEC_PUSH(arena, &sweep->values, value);
    for (int i = sweep->values.count - 1; i > at; i--)
        sweep->values.items[i] = sweep->values.items[i - 1];
    sweep->values.items[at] = value;
    return TUNE_OK;
}

tune_status sweep_read_values(Sweep *sweep, Arena *arena, const char *what, const char *text) {
    while (text)
        TRY(add_value(sweep, arena, what, next_item(arena, &text)));
    return TUNE_OK;
}

tune_status sweep_read_sizes(Sweep *sweep, const char **names, Arena *arena, const char *text) {
    *sweep = (Sweep){0};
    Text list = {.arena = arena};
    for (bool in_values = false; text;) {
        char *item = next_item(arena, &text), *equals = strchr(item, '=');
        if (in_values && !equals && strchr("+-0123456789", *item)) {
            TRY(add_value(sweep, arena, "--dynamic", item));
            continue;
        }
        if (equals && sweep->values.count)
            return error_set(TUNE_ERR_ARGUMENT, "--dynamic takes values for only one size; for "
                                                "more, list the shapes in a file for --shapes");
        in_values = equals != NULL;
        if (equals)
            TRY(add_value(sweep, arena, "--dynamic", equals + 1));
        item[strcspn(item, " =")] = '\0';
        if (equals || !sweep->name)
            sweep->name = item;
        text_printf(&list, "%s%s", list.length ? "," : "", item);
    }
    *names = text_string(&list);
    return TUNE_OK;
}
