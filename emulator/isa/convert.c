// cvt, between any two of the integer and floating-point types.
#include "emulator/isa/decode.h"
#include "emulator/isa/floating.h"

#include <math.h>

static uint64_t largest_integer(const Type *type) {
    return zero_extend(UINT64_MAX, type->bits - (type->kind == KIND_SIGNED));
}

static uint64_t least_integer(const Type *type) {
    return type->kind == KIND_SIGNED ? ~largest_integer(type) : 0;
}

static uint64_t saturate_integer(const Type *to, const Type *from, uint64_t value) {
    value = type_extend(from, value);
    if (from->kind == KIND_SIGNED && (int64_t)value < 0)
        return (uint64_t)max_i64((int64_t)value, (int64_t)least_integer(to));
    return value < largest_integer(to) ? value : largest_integer(to);
}

/// cvt's .ftz concerns f32 alone.
static unsigned flags_for(const Instr *instr, const Type *type) {
    return type->bits == 32 ? instr->flags : instr->flags & ~(unsigned)FLAG_FTZ;
}

static double read_float(const Instr *instr, uint64_t code) {
    static double (*const to_integer[])(double) = {nearbyint, trunc, floor, ceil};
    double value = float_input(instr->source_type, code, flags_for(instr, instr->source_type));
    return instr->flags & FLAG_TO_INTEGER ? to_integer[instr->rounding](value) : value;
}

static uint64_t write_float(const Instr *instr, double value) {
    return float_output(instr->type, value, instr->rounding, flags_for(instr, instr->type));
}

static uint64_t float_to_integer(const Instr *instr, uint64_t code) {
    const Type *to = instr->type;
    double value = read_float(instr, code);
    if (isnan(value))
        return to->bits == 64 || instr->source_type->bits == 64
                   ? type_extend(to, (uint64_t)1 << (to->bits - 1))
                   : 0;
    if (value >= (double)largest_integer(to))
        return largest_integer(to);
    if (value <= (double)(int64_t)least_integer(to))
        return least_integer(to);
    return value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
}

static uint64_t integer_to_float(const Instr *instr, uint64_t value) {
    value = type_extend(instr->source_type, value);
    bool negative = instr->source_type->kind == KIND_SIGNED && (int64_t)value < 0;
    uint64_t magnitude = negative ? -value : value;
    // The low 11 bits may not fit in a double; the sum of the two parts is rounded once.
    uint64_t low = magnitude >> 53 ? magnitude & 0x7FF : 0;
    double sign = negative ? -1 : 1;
    if (instr->type->bits < 64) // A sticky bit stands for them.
        return write_float(instr, sign * (double)((magnitude - low) | (low ? 0x800 : 0)));
    volatile double high = sign * (double)(magnitude - low);
    float_set_rounding(instr->rounding);
    volatile double sum = high + sign * (double)(int64_t)low;
    float_set_rounding(ROUND_NEAREST);
    return write_float(instr, sum);
}

/// With two sources, the first goes to the upper half.
static uint64_t float_to_float(const Instr *instr, uint64_t a, uint64_t b) {
    if (instr->type->elements == 1)
        return write_float(instr, read_float(instr, a));
    bool packed = instr->source_type->elements == 2;
    uint64_t low = packed ? a : b, high = packed ? a >> instr->source_type->bits : a;
    return write_float(instr, read_float(instr, high)) << instr->type->bits |
           write_float(instr, read_float(instr, low));
}

LANEWISE(execute_integer, type_extend(instr->type, type_extend(instr->source_type, a)))
LANEWISE(execute_saturating, saturate_integer(instr->type, instr->source_type, a))
LANEWISE(execute_float_to_integer, float_to_integer(instr, a))
LANEWISE(execute_integer_to_float, integer_to_float(instr, a))
LANEWISE(execute_float_to_float, float_to_float(instr, a, b))
LANEWISE(execute_bf16_to_f32, zero_extend(a, 16) << 16)

static Execute *choose_conversion(const Instr *instr) {
    bool from_integer = instr->source_type->kind & KINDS_INTEGER;
    if (instr->type->kind & KINDS_INTEGER) {
        if (!from_integer)
            return execute_float_to_integer;
        return instr->flags & FLAG_SAT ? execute_saturating : execute_integer;
    }
    if (type_is(instr->type, "f32") && type_is(instr->source_type, "bf16") && !instr->flags)
        return execute_bf16_to_f32;
    return from_integer ? execute_integer_to_float : execute_float_to_float;
}

#define CONVERTIBLE (KINDS_INTEGER | KIND_FLOAT | KIND_MINIFLOAT)

static void decode_cvt(Decoder *decoder) {
    Instr *instr = decoder->instr;
    instr->source_type = take_type(decoder, CONVERTIBLE);
    int to_integer = take_any(decoder, "rni rzi rmi rpi");
    if (to_integer >= 0) {
        instr->rounding = (Rounding)to_integer;
        instr->flags |= FLAG_TO_INTEGER;
    } else {
        take_rounding(decoder);
    }
    take_flag(decoder, "ftz", FLAG_FTZ);
    take_flag(decoder, "sat", FLAG_SAT);
    take_flag(decoder, "relu", FLAG_RELU);
    take_flag(decoder, "satfinite", FLAG_SATFINITE);
    if (instr->type->kind == KIND_MINIFLOAT && !(instr->flags & FLAG_SATFINITE))
        decode_fail(decoder, "needs .satfinite");
    expect_operands(decoder, instr->type->elements > instr->source_type->elements ? "dvv" : "dv");
    instr->execute = choose_conversion(instr);
}

const Opcode convert_opcodes[] = {
    {"cvt", NULL, decode_cvt, .kinds = CONVERTIBLE},
    {0},
};
