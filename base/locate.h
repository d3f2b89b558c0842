// Finds the files that travel with the program, so that a copied build folder keeps working.
#ifndef TUNE_BASE_LOCATE_H
#define TUNE_BASE_LOCATE_H

#include "base/arena.h"

/// `name` in the folder of the running program, else in `folder`. NULL if it is in neither.
const char *locate_file(Arena *arena, const char *name, const char *folder);

#endif
