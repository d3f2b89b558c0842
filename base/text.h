// A string that grows in an arena. Start one as `Text text = {.arena = arena}`.
#ifndef TUNE_BASE_TEXT_H
#define TUNE_BASE_TEXT_H

#include "base/arena.h"

typedef struct {
    Arena *arena;
    char *chars;
    size_t length, capacity;
} Text;

void text_append_bytes(Text *text, const char *bytes, size_t length);
void text_append(Text *text, const char *string);
void text_printf(Text *text, const char *format, ...) PRINTF_LIKE(2);
/// Never NULL. Valid as long as the arena; a later append may or may not show in it.
const char *text_string(const Text *text);

#endif
