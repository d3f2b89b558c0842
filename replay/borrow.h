#ifndef TUNE_REPLAY_BORROW_H
#define TUNE_REPLAY_BORROW_H

#include "replay/library.h"

/// Compiles a kernel whose schedule was checked for another target, and compares it with the
/// reference on the emulator, so that the outcome is the same on every machine.
tune_status borrow_check(Arena *arena, const Variant *variant);

#endif
