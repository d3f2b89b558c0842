// Integer arithmetic.
#include "emulator/isa/decode.h"

__extension__ typedef __int128 Wide;

static inline uint64_t multiply_wide(const Type *type, uint64_t a, uint64_t b) {
    return type_extend(type, a) * type_extend(type, b);
}

static inline uint64_t multiply_high(const Type *type, uint64_t a, uint64_t b) {
    if (type->bits < 64)
        return multiply_wide(type, a, b) >> type->bits;
    uint64_t high = (uint64_t)((Wide)(int64_t)a * (int64_t)b >> 64);
    if (type->kind == KIND_UNSIGNED)
        high += (a >> 63) * b + (b >> 63) * a;
    return high;
}

static inline bool is_less(const Type *type, uint64_t a, uint64_t b) {
    uint64_t flip = (uint64_t)(type->kind == KIND_SIGNED) << 63;
    return (type_extend(type, a) ^ flip) < (type_extend(type, b) ^ flip);
}

/// PTX leaves division by zero to the machine, and it does not trap.
static uint64_t quotient(const Type *type, uint64_t a, uint64_t b) {
    a = type_extend(type, a);
    b = type_extend(type, b);
    if (b == 0)
        return UINT64_MAX;
    if (type->kind == KIND_UNSIGNED)
        return a / b;
    return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

static inline uint64_t field(const Type *type, uint64_t packed, int index, int bits) {
    packed >>= index * bits;
    return type->kind == KIND_SIGNED ? (uint64_t)sign_extend(packed, bits)
                                     : zero_extend(packed, bits);
}

/// `count` fields of `a`, times as many bytes of `b` from the byte `variant` on.
static uint64_t dot_product(const Instr *instr, uint64_t a, uint64_t b, int count) {
    uint64_t sum = 0;
    for (int i = 0; i < count; i++)
        sum += field(instr->type, a, i, 32 / count) *
               field(instr->source_type, b, instr->variant + i, 8);
    return sum;
}

static void decode_dot_product(Decoder *decoder) {
    decoder->instr->source_type = take_type(decoder, KINDS_INTEGER);
}

LANEWISE(execute_dp2a, dot_product(instr, a, b, 2) + c)
LANEWISE(execute_dp4a, dot_product(instr, a, b, 4) + c)
LANEWISE(execute_add, a + b)
LANEWISE(execute_sub, a - b)
LANEWISE(execute_neg, -a)
LANEWISE(execute_abs, sign_extend(a, instr->type->bits) < 0 ? -a : a)
LANEWISE(execute_min, is_less(instr->type, a, b) ? a : b)
LANEWISE(execute_max, is_less(instr->type, a, b) ? b : a)
LANEWISE(execute_div, quotient(instr->type, a, b))
LANEWISE(execute_rem, a - quotient(instr->type, a, b) * b)
LANEWISE(execute_mul_low, (a * b))
LANEWISE(execute_mul_high, multiply_high(instr->type, a, b))
LANEWISE(execute_mul_wide, multiply_wide(instr->type, a, b))
LANEWISE(execute_mad_low, (a * b) + c)
LANEWISE(execute_mad_high, multiply_high(instr->type, a, b) + c)
LANEWISE(execute_mad_wide, multiply_wide(instr->type, a, b) + c)

const Opcode integer_opcodes[] = {
    {"add", "dvv", NULL, execute_add, .kinds = KINDS_INTEGER},
    {"sub", "dvv", NULL, execute_sub, .kinds = KINDS_INTEGER},
    {"neg", "dv", NULL, execute_neg, .kinds = KIND_SIGNED},
    {"abs", "dv", NULL, execute_abs, .kinds = KIND_SIGNED},
    {"min", "dvv", NULL, execute_min, .kinds = KINDS_INTEGER},
    {"max", "dvv", NULL, execute_max, .kinds = KINDS_INTEGER},
    {"div", "dvv", NULL, execute_div, .kinds = KINDS_INTEGER},
    {"rem", "dvv", NULL, execute_rem, .kinds = KINDS_INTEGER},
    {"mul.lo", "dvv", NULL, execute_mul_low, .kinds = KINDS_INTEGER},
    {"mul.hi", "dvv", NULL, execute_mul_high, .kinds = KINDS_INTEGER},
    {"mul.wide", "dvv", NULL, execute_mul_wide, .kinds = KINDS_INTEGER},
    {"mad.lo", "dvvv", NULL, execute_mad_low, .kinds = KINDS_INTEGER},
    {"mad.hi", "dvvv", NULL, execute_mad_high, .kinds = KINDS_INTEGER},
    {"mad.wide", "dvvv", NULL, execute_mad_wide, .kinds = KINDS_INTEGER},
    {"dp2a.lo", "dvvv", decode_dot_product, execute_dp2a, .kinds = KINDS_INTEGER},
    {"dp2a.hi", "dvvv", decode_dot_product, execute_dp2a, .variant = 2, .kinds = KINDS_INTEGER},
    {"dp4a", "dvvv", decode_dot_product, execute_dp4a, .kinds = KINDS_INTEGER},
    {0},
};
