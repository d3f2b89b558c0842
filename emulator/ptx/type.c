#include "emulator/ptx/type.h"

#include "base/macros.h"

#include <fenv.h>
#include <math.h>

static const Type types[] = {
    {"pred", KIND_PREDICATE, 1, 1},
    {"b8", KIND_BITS, 8, 1},
    {"b16", KIND_BITS, 16, 1},
    {"b32", KIND_BITS, 32, 1},
    {"b64", KIND_BITS, 64, 1},
    {"u8", KIND_UNSIGNED, 8, 1},
    {"u16", KIND_UNSIGNED, 16, 1},
    {"u32", KIND_UNSIGNED, 32, 1},
    {"u64", KIND_UNSIGNED, 64, 1},
    {"s8", KIND_SIGNED, 8, 1},
    {"s16", KIND_SIGNED, 16, 1},
    {"s32", KIND_SIGNED, 32, 1},
    {"s64", KIND_SIGNED, 64, 1},
    {"f16", KIND_FLOAT, 16, 1, 10},
    {"f16x2", KIND_FLOAT, 16, 2, 10},
    {"bf16", KIND_FLOAT, 16, 1, 7},
    {"bf16x2", KIND_FLOAT, 16, 2, 7},
    {"f32", KIND_FLOAT, 32, 1, 23},
    {"f32x2", KIND_FLOAT, 32, 2, 23},
    {"f64", KIND_FLOAT, 64, 1, 52},
    {"e4m3", KIND_MINIFLOAT, 8, 1, 3, SPECIALS_NAN_ONLY},
    {"e4m3x2", KIND_MINIFLOAT, 8, 2, 3, SPECIALS_NAN_ONLY},
    {"e5m2", KIND_MINIFLOAT, 8, 1, 2},
    {"e5m2x2", KIND_MINIFLOAT, 8, 2, 2},
    {"e2m1x2", KIND_MINIFLOAT, 4, 2, 1, SPECIALS_NONE},
};

enum { DOUBLE_MANTISSA_BITS = 52, DOUBLE_BIAS = 1023 };

typedef union {
    double value;
    uint64_t bits;
} Double;

const Type *type_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].name[0] == name[0] && type_is(&types[i], name))
            return &types[i];
    return NULL;
}

static uint64_t sign_bit(const Type *type) {
    return (uint64_t)1 << (type->bits - 1);
}

static int exponent_bias(const Type *type) {
    return (1 << (type->bits - type->mantissa_bits - 2)) - 1;
}

uint64_t float_largest(const Type *type) {
    uint64_t all_ones = sign_bit(type) - 1;
    if (type->specials == SPECIALS_IEEE)
        return all_ones - ((uint64_t)1 << type->mantissa_bits);
    return all_ones - (type->specials == SPECIALS_NAN_ONLY);
}

uint64_t float_flush(const Type *type, uint64_t code) {
    bool subnormal = zero_extend(code, type->bits - 1) >> type->mantissa_bits == 0;
    return subnormal ? code & sign_bit(type) : code;
}

double float_decode(const Type *type, uint64_t code) {
    if (type->bits == 64)
        return (Double){.bits = code}.value;
    uint64_t magnitude = zero_extend(code, type->bits - 1), largest = float_largest(type);
    int exponent = (int)(magnitude >> type->mantissa_bits);
    double value;
    if (magnitude > largest) {
        value = type->specials == SPECIALS_IEEE && magnitude == largest + 1 ? INFINITY : NAN;
    } else {
        uint64_t significand = zero_extend(magnitude, type->mantissa_bits);
        significand |= (uint64_t)(exponent != 0) << type->mantissa_bits;
        int scale = (exponent ? exponent : 1) - exponent_bias(type) - type->mantissa_bits;
        Double unit = {.bits = (uint64_t)(scale + DOUBLE_BIAS) << DOUBLE_MANTISSA_BITS};
        value = (double)(int64_t)significand * unit.value;
    }
    return code & sign_bit(type) ? -value : value;
}

/// The code of a finite, positive double, which may lie beyond the type's largest.
static uint64_t round_magnitude(const Type *type, uint64_t bits, bool nearest, bool away) {
    int exponent = (int)(bits >> DOUBLE_MANTISSA_BITS) - DOUBLE_BIAS + exponent_bias(type);
    uint64_t significand = zero_extend(bits, DOUBLE_MANTISSA_BITS);
    significand |= (uint64_t)1 << DOUBLE_MANTISSA_BITS;
    int dropped = DOUBLE_MANTISSA_BITS - type->mantissa_bits;
    if (exponent < 1) {
        dropped = (int)min_i64(dropped + 1 - exponent, 63);
        exponent = 1;
    }
    uint64_t kept = significand >> dropped, rest = zero_extend(significand, dropped);
    uint64_t half = (uint64_t)1 << (dropped - 1);
    kept += nearest ? rest + (kept & 1) > half : away && rest != 0;
    // The leading one of `kept` adds the missing 1 to the exponent, and a carry adds another.
    return ((uint64_t)(exponent - 1) << type->mantissa_bits) + kept;
}

uint64_t float_encode(const Type *type, double value, Rounding rounding) {
    if (type->bits == 64)
        return (Double){.value = value}.bits;
    if (isnan(value))
        return sign_bit(type) - 1;
    uint64_t sign = signbit(value) ? sign_bit(type) : 0, largest = float_largest(type);
    if (value == 0)
        return sign;
    bool nearest = rounding == ROUND_NEAREST, away = rounding == (sign ? ROUND_DOWN : ROUND_UP);
    uint64_t code = round_magnitude(type, (Double){.value = fabs(value)}.bits, nearest, away);
    if (code > largest)
        code = largest + (type->specials == SPECIALS_IEEE && (nearest || away || isinf(value)));
    return sign | code;
}

void float_set_rounding(Rounding rounding) {
    static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    fesetround(modes[rounding]);
}
