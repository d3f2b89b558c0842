// C identifiers for the names in workloads and schedules, which may be anything, keywords included.
#ifndef TUNE_CODEGEN_NAMES_H
#define TUNE_CODEGEN_NAMES_H

#include "base/arena.h"

#include <stdbool.h>

typedef struct {
    const void *owner;
    const char *identifier;
} Name;

typedef struct {
    Arena *arena;
    /// The same kernel printed with no names at all, which shows the words that it needs for
    /// itself. While this is NULL, that is what is being printed.
    const char *skeleton;
    VEC(Name) given;
} Names;

/// The same for the same owner, and like no other; as close to `wish` as that allows.
const char *names_of(Names *names, const void *owner, const char *wish);
/// Whether it is a keyword of C or C++, or a macro that compilers define in lower case.
bool names_is_reserved(const char *name);

#endif
