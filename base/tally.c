#include "base/tally.h"

enum { FIRST_CAPACITY = 256 };

typedef struct TallySlot {
    uint64_t key;
    int64_t count; // 0 in a free slot.
} Slot;

static Slot *slot_for(const Tally *tally, uint64_t key) {
    size_t mask = tally->capacity - 1, index = key & mask;
    while (tally->slots[index].count && tally->slots[index].key != key)
        index = (index + 1) & mask;
    return &tally->slots[index];
}

static void grow(Tally *tally) {
    Tally old = *tally;
    tally->capacity = old.capacity ? old.capacity * 2 : FIRST_CAPACITY;
    tally->slots = ARENA_ARRAY(tally->arena, Slot, tally->capacity);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].count)
            *slot_for(tally, old.slots[i].key) = old.slots[i];
}

int64_t tally_add(Tally *tally, uint64_t key) {
    if (tally->used * 3 >= tally->capacity * 2)
        grow(tally);
    Slot *slot = slot_for(tally, key);
    tally->used += slot->count == 0;
    slot->key = key;
    return ++slot->count;
}

int64_t tally_count(const Tally *tally, uint64_t key) {
    return tally->capacity ? slot_for(tally, key)->count : 0;
}
