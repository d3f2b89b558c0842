#include "codegen/names.h"

#include <stdbool.h>
#include <string.h>

// C++'s keywords, and the macros in lower case that NVRTC defines.
static const char reserved[] =
    "alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char char8_t "
    "char16_t char32_t class co_await co_return co_yield compl concept const const_cast consteval "
    "constexpr constinit continue decltype default defined delete do double dynamic_cast else enum "
    "explicit export extern false float for friend goto if inline int linux long mutable namespace "
    "new noexcept not not_eq nullptr offsetof operator or or_eq private protected public register "
    "reinterpret_cast requires restrict return short signed sizeof static static_assert "
    "static_cast "
    "struct switch template this thread_local throw true try typedef typeid typename typeof union "
    "unix unsigned using va_arg va_copy va_end va_start virtual void volatile wchar_t while xor "
    "xor_eq";

static bool is_lower(char c) {
    return c >= 'a' && c <= 'z';
}

static bool is_word_char(char c) {
    return is_lower(c) || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

static bool has_word(const char *text, const char *word) {
    size_t length = strlen(word);
    for (const char *at = text; (at = strstr(at, word)); at++)
        if ((at == text || !is_word_char(at[-1])) && !is_word_char(at[length]))
            return true;
    return false;
}

static bool could_be_a_macro(const char *name) {
    bool has_lower = false;
    for (const char *c = name; *c; c++)
        has_lower |= is_lower(*c);
    bool is_loop_of_stage = name[0] && name[1] == '_' && strlen(name) == 3;
    return name[0] == '_' || strncmp(name, "cuda", 4) == 0 ||
           (!has_lower && strlen(name) > 2 && !is_loop_of_stage);
}

bool names_is_reserved(const char *name) {
    return has_word(reserved, name);
}

static bool is_taken(const Names *names, const char *identifier) {
    for (int i = 0; i < names->given.count; i++)
        if (strcmp(names->given.items[i].identifier, identifier) == 0)
            return true;
    return names_is_reserved(identifier) || has_word(names->skeleton, identifier);
}

const char *names_of(Names *names, const void *owner, const char *wish) {
    if (!names->skeleton)
        return "?";
    for (int i = 0; i < names->given.count; i++)
        if (names->given.items[i].owner == owner)
            return names->given.items[i].identifier;
    char *stem = arena_printf(names->arena, "%s%s", could_be_a_macro(wish) ? "the_" : "", wish);
    for (char *c = stem; *c; c++)
        if (!is_word_char(*c))
            *c = '_';
    const char *identifier = stem;
    for (int number = 2; is_taken(names, identifier); number++)
        identifier = arena_printf(names->arena, "%s%d", stem, number);
    VEC_PUSH(names->arena, &names->given, (Name){owner, identifier});
    return identifier;
}
