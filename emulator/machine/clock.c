#include "emulator/machine/machine.h"

Clock clock_new(Machine *machine) {
    return ARENA_ARRAY(machine->cluster_arena, uint32_t, machine->max_agents);
}

static void join_range(uint32_t *into, const uint32_t *from, int count) {
    for (int i = 0; i < count; i++)
        into[i] = into[i] > from[i] ? into[i] : from[i];
}

void clock_join(const Machine *machine, Clock into, const uint32_t *from) {
    join_range(into, from, machine->agent_count);
}

void clock_release(Warp *warp, Clock into) {
    clock_join(warp->machine, into, warp->clock);
    into[warp->agent] = warp->epoch++;
}

void clock_acquire(Warp *warp, const uint32_t *from) {
    clock_join(warp->machine, warp->clock, from);
}

void clock_fence_proxy(Warp *warp) {
    uint32_t *fenced = &warp->clock[fenced_entry(warp->machine, 0)];
    join_range(fenced, warp->clock, warp->machine->warp_count);
    fenced[warp->agent] = warp->epoch++;
}

int clock_new_agent(Warp *warp) {
    Machine *machine = warp->machine;
    if (machine->agent_count == machine->max_agents)
        fault(warp, LANE_ALL, CUDA_ERROR_NOT_SUPPORTED,
              "the emulator cannot follow this many mbarriers and threads with bulk copies");
    return machine->agent_count++;
}
