// An element is drawn from its input's table by a hash of its place. One hash serves four elements.
#include "workload/inputs.h"

#include "base/rng.h"
#include "ir/number.h"
#include "workload/input_plan.h"

#include <math.h>
#include <string.h>

enum { CHOICES = 1024, DRAWS_PER_HASH = 4, SPIKE_FACTOR = 8 };

typedef struct {
    const Buffer *buffer;
    uint64_t key;
    uint64_t spike_period;
    double values[2 * CHOICES]; // The spikes are the second half.
    uint64_t bits[2 * CHOICES];
} Table;

struct Inputs {
    Table *tables;
};

// Both signs get the same magnitudes, so that long sums stay centred on zero.
static double choose(const Buffer *buffer, const InputPlan *plan, InputKind kind, Rng *rng,
                     int choice) {
    if (buffer->type == TYPE_BOOL || buffer->type == TYPE_U8)
        return buffer->type == TYPE_BOOL ? choice % 2 : choice % 256;
    if (buffer->role == ROLE_SCALAR) // Never 0 or 1, which would hide a part of the workload.
        return type_is_float(buffer->type) ? 1.25 + 0.25 * (double)rng_below(rng, 3)
                                           : 2 + (double)rng_below(rng, 3);
    double magnitude = kind == INPUTS_FOR_TIMING ? 0.6 * plan->amplitude * fabs(rng_normal(rng))
                                                 : (double)rng_below(rng, plan->amplitude) + 1;
    bool is_zero = kind == INPUTS_FOR_CHECKING && choice >= 2 && choice >= plan->density * CHOICES;
    return is_zero ? 0 : ldexp(magnitude, plan->exponent);
}

static void fill_table(Table *table, const InputPlan *plan, InputKind kind) {
    const Buffer *buffer = table->buffer;
    bool mirrors =
        buffer->role != ROLE_SCALAR && !plan->positive && number_format(buffer->type)->lowest < 0;
    Rng rng = {table->key};
    for (int i = 0; i < 2 * CHOICES; i++) {
        double value = i >= CHOICES       ? table->values[i - CHOICES] * SPIKE_FACTOR
                       : mirrors && i % 2 ? 0 - table->values[i - 1]
                                          : choose(buffer, plan, kind, &rng, i);
        table->bits[i] = number_encode(buffer->type, value);
        table->values[i] = number_decode(buffer->type, table->bits[i]);
    }
}

const Inputs *inputs_new(Arena *arena, const Problem *problem, InputKind kind, uint64_t seed) {
    const InputPlan *plans = input_plans(arena, problem);
    Table *tables = ARENA_ARRAY(arena, Table, problem->parameters.count);
    for (int i = 0; i < problem->parameters.count; i++) {
        tables[i].buffer = problem->parameters.items[i];
        tables[i].key = hash_mix(hash_mix(seed, kind), (uint64_t)i);
        if (kind == INPUTS_FOR_CHECKING && number_format(tables[i].buffer->type)->lowest < 0)
            tables[i].spike_period = (uint64_t)plans[i].spike_period;
        if (tables[i].buffer->role != ROLE_OUTPUT)
            fill_table(&tables[i], &plans[i], kind);
    }
    return ARENA_NEW(arena, Inputs, tables);
}

static inline uint64_t hash_at(const Table *table, int64_t offset) {
    return hash_mix(table->key, (uint64_t)offset / DRAWS_PER_HASH);
}

static inline unsigned draw(const Table *table, uint64_t hash, int64_t offset) {
    uint64_t place = (uint64_t)offset;
    unsigned choice = (unsigned)(hash >> (place % DRAWS_PER_HASH * 16)) % CHOICES;
    bool is_spike = table->spike_period && hash_mix(~table->key, place) % table->spike_period == 0;
    return is_spike ? choice + CHOICES : choice;
}

// Words are often packed fields, so all their bits are random.
static bool is_raw(const Table *table) {
    return table->buffer->type == TYPE_U32 && table->buffer->role != ROLE_SCALAR;
}

static inline uint64_t bits_at(const Table *table, int64_t offset) {
    return is_raw(table) ? hash_mix(table->key, (uint64_t)offset) >> 32
                         : table->bits[draw(table, hash_at(table, offset), offset)];
}

double inputs_value(const Inputs *inputs, int parameter, int64_t offset) {
    const Table *table = &inputs->tables[parameter];
    return is_raw(table) ? (double)bits_at(table, offset)
                         : table->values[draw(table, hash_at(table, offset), offset)];
}

// Inlined with a constant size, so that an element is one store.
__attribute__((always_inline)) static inline void
fill_elements(const Table *table, int64_t first, int64_t count, unsigned char *out, size_t size) {
    bool is_plain = !is_raw(table) && !table->spike_period;
    for (int64_t at = first, end = first + count; at < end;) {
        if (is_plain && at % DRAWS_PER_HASH == 0 && at + DRAWS_PER_HASH <= end) {
            uint64_t hash = hash_at(table, at);
            for (int i = 0; i < DRAWS_PER_HASH; i++, at++, out += size, hash >>= 16)
                memcpy(out, &table->bits[hash % CHOICES], size);
        } else {
            uint64_t bits = bits_at(table, at++);
            memcpy(out, &bits, size);
            out += size;
        }
    }
}

static void fill_dense(const Table *table, int64_t first, int64_t count, unsigned char *out) {
    switch (type_bits(table->buffer->type)) {
    case 4:
        for (int64_t i = 0; i < count; i += 2)
            *out++ =
                (unsigned char)(bits_at(table, first + i) | bits_at(table, first + i + 1) << 4);
        break;
    case 8:
        fill_elements(table, first, count, out, 1);
        break;
    case 16:
        fill_elements(table, first, count, out, 2);
        break;
    case 32:
        fill_elements(table, first, count, out, 4);
        break;
    default:
        fill_elements(table, first, count, out, 8);
    }
}

void inputs_fill(const Inputs *inputs, int parameter, int64_t first_byte, int64_t bytes,
                 void *out) {
    const Table *table = &inputs->tables[parameter];
    const Buffer *buffer = table->buffer;
    int bits = type_bits(buffer->type);
    int64_t first = first_byte * 8 / bits, end = first + bytes * 8 / bits, pitch = buffer->pitch;
    fill_dense(table, first, end - first, out);
    if (!pitch)
        return;
    int64_t width = buffer_extent(buffer, buffer->rank - 1);
    for (int64_t row = first - first % pitch; row < end; row += pitch)
        for (int64_t at = max_i64(row + width, first); at < min_i64(row + pitch, end); at++)
            number_set_bits(buffer->type, out, at - first, UINT64_MAX);
}
