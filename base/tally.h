// Counts by 64-bit key, in an arena. Start one as `Tally tally = {.arena = arena}`.
#ifndef TUNE_BASE_TALLY_H
#define TUNE_BASE_TALLY_H

#include "base/arena.h"

typedef struct {
    Arena *arena;
    struct TallySlot *slots;
    size_t used, capacity;
} Tally;

/// Keys are hashes already: their low bits choose the slot. Returns the key's new count.
int64_t tally_add(Tally *tally, uint64_t key);
int64_t tally_count(const Tally *tally, uint64_t key);

#endif
