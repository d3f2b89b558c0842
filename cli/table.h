// Prints some members of an array of JSON objects as columns. `columns` ends with NULL.
#ifndef TUNE_CLI_TABLE_H
#define TUNE_CLI_TABLE_H

#include "base/arena.h"

#include <jansson.h>

/// Aligned, for people. A column that begins with '>' is flush right.
void table_print(Arena *arena, const json_t *rows, const char *const *columns);
void table_print_csv(Arena *arena, const json_t *rows, const char *const *columns);

#endif
