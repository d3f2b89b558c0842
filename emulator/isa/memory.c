// ld and st.
#include "emulator/isa/memory.h"

#include "emulator/isa/decode.h"
#include "emulator/machine/address.h"

enum { MAX_ACCESS_BYTES = 32 };

/// One instruction's accesses, for the counters.
typedef struct {
    uint32_t size;
    uint32_t shared_offsets[WARP_SIZE];
    Lanes shared, global;
} Traffic;

static void read_used_bytes(const Instr *instr, const Place *place, const Access *access,
                            uint32_t size) {
    for (uint32_t i = 0; i < size; i++)
        if (!(instr->unused_bytes >> i & 1))
            shadow_read(place->block, access, place->offset + i, 1);
}

/// Checks and records a lane's access. `stored` is NULL for a load.
static inline void track(Warp *warp, const Instr *instr, int lane, const Place *place,
                         const void *stored, Traffic *traffic) {
    if (place->space == SPACE_GLOBAL)
        traffic->global |= lane_bit(lane);
    if (!place->block)
        return;
    traffic->shared |= lane_bit(lane);
    traffic->shared_offsets[lane] = place->offset;
    Access access = access_by_lane(warp, place->block, lane);
    if (instr->flags & FLAG_ATOMIC)
        access.stamp.kind = ACCESS_ATOMIC;
    if (place->block != warp->block)
        peer_visit(warp, place->block, access.stamp);
    if (stored)
        shadow_write(place->block, &access, place->offset, traffic->size, stored);
    else if (!instr->unused_bytes)
        shadow_read(place->block, &access, place->offset, traffic->size);
    else
        read_used_bytes(instr, place, &access, traffic->size);
}

static void count(Warp *warp, const Traffic *traffic, bool written) {
    if (traffic->shared)
        count_wavefronts(warp, traffic->shared_offsets, traffic->shared, traffic->size);
    if (traffic->global)
        count_global(warp, written, traffic->size, (uint64_t)__builtin_popcount(traffic->global));
}

static void execute_load(Warp *warp, const Instr *instr, Lanes lanes) {
    int size = type_bytes(instr->type);
    uint64_t sign = (uint64_t)(instr->type->kind == KIND_SIGNED) << (8 * size - 1);
    const int *rows = instr->operands[0].rows;
    Traffic traffic = {.size = (uint32_t)(size * instr->vector)};
    FOR_LANES (lane, lanes) {
        Place place = place_of(warp, lane, instr->space, &instr->operands[1], traffic.size);
        track(warp, instr, lane, &place, NULL, &traffic);
        for (int i = 0; i < instr->vector; i++, place.bytes += size)
            warp->rows[rows[i]][lane] = (load_element(place.bytes, size) ^ sign) - sign;
    }
    count(warp, &traffic, false);
}

static void execute_store(Warp *warp, const Instr *instr, Lanes lanes) {
    int size = type_bytes(instr->type);
    const int *rows = instr->operands[1].rows;
    Traffic traffic = {.size = (uint32_t)(size * instr->vector)};
    FOR_LANES (lane, lanes) {
        Place place = place_of(warp, lane, instr->space, &instr->operands[0], traffic.size);
        if (place.space == SPACE_PARAM)
            fault(warp, lane, CUDA_ERROR_INVALID_ADDRESS_SPACE,
                  "a kernel's parameters are read-only");
        uint8_t bytes[MAX_ACCESS_BYTES];
        for (int i = 0; i < instr->vector; i++)
            copy_element(&bytes[(ptrdiff_t)i * size], &warp->rows[rows[i]][lane], size);
        track(warp, instr, lane, &place, bytes, &traffic);
        memcpy(place.bytes, bytes, traffic.size);
    }
    count(warp, &traffic, true);
}

static void decode_access(Decoder *decoder) {
    Instr *instr = decoder->instr;
    bool loads = instr->execute == execute_load;
    take_space(decoder);
    take_vector(decoder);
    if (take_ordering(decoder))
        instr->flags |= FLAG_ATOMIC;
    take_cache_hint(decoder);
    while (take_any(decoder,
                    "weak nc ca cg cs lu cv wb wt L2::64B L2::128B L2::256B "
                    "L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last "
                    "L1::no_allocate L2::evict_normal L2::evict_first L2::evict_last") >= 0)
        ;
    expect_operands(decoder, loads ? "Da" : "aV");
    expect_count(decoder, !loads, instr->vector);
    int widest =
        instr->space == SPACE_GLOBAL && decoder->program->sm >= 100 ? MAX_ACCESS_BYTES : 16;
    if (instr->vector * type_bytes(instr->type) > widest)
        decode_fail(decoder, "an access here has at most %d bytes", widest);
}

static void decode_prefetch(Decoder *decoder) {
    take_space(decoder);
    take_one(decoder, "L1 L2 L2::evict_last L2::evict_normal tensormap");
}

const Opcode memory_opcodes[] = {
    {"ld", NULL, decode_access, execute_load, .kinds = KINDS_DATA},
    {"ldu", NULL, decode_access, execute_load, .kinds = KINDS_DATA},
    {"st", NULL, decode_access, execute_store, .kinds = KINDS_DATA},
    {"prefetch", "a", decode_prefetch, execute_nothing},
    {0},
};
