#include "search/learn/history.h"

enum { PROTECTED_DIVISOR = 4 };

History history_new(Arena *arena, int capacity, uint64_t seed) {
    History history = {ARENA_ARRAY(arena, Observation *, capacity), 0, capacity, {seed}};
    Observation *room = ARENA_ARRAY(arena, Observation, capacity);
    for (int i = 0; i < capacity; i++)
        history.items[i] = &room[i];
    return history;
}

void history_remove(History *history, int index) {
    Observation *room = history->items[index];
    history->count--;
    for (int i = index; i < history->count; i++)
        history->items[i] = history->items[i + 1];
    history->items[history->count] = room;
}

void history_add(History *history, const Observation *observation) {
    int protected = history->capacity / PROTECTED_DIVISOR;
    if (history->count == history->capacity)
        history_remove(history,
                       protected + (int)rng_below(&history->rng, history->count - protected));
    int place = history->count++;
    Observation *room = history->items[place];
    *room = *observation;
    for (; place > 0 && history->items[place - 1]->cost > room->cost; place--)
        history->items[place] = history->items[place - 1];
    history->items[place] = room;
}
