// Finds the files that travel with tune, wherever its tree has been moved.
#ifndef TUNE_BASE_LOCATE_H
#define TUNE_BASE_LOCATE_H

#include "base/arena.h"

/// How a message says where locate_file has looked.
#define LOCATE_PLACES "beside this program or library, or in tune/ on the path of libraries"

/// Looks in the folder of the program or library that holds this code, and then in those where
/// the dynamic loader looks for its libraries; in each, also in the subfolder tune/. So a program
/// that is linked statically names the installation by its RUNPATH or by LD_LIBRARY_PATH.
/// Last comes `fallback`, unless that is NULL. NULL if `name` is nowhere.
const char *locate_file(Arena *arena, const char *name, const char *fallback);

#endif
