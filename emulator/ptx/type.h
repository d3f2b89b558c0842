// PTX's types, and the exact conversions between floating-point codes and doubles.
#ifndef TUNE_EMULATOR_PTX_TYPE_H
#define TUNE_EMULATOR_PTX_TYPE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/// Flags, so that an instruction can name the kinds that it takes.
typedef enum {
    KIND_PREDICATE = 1,
    KIND_BITS = 2,
    KIND_UNSIGNED = 4,
    KIND_SIGNED = 8,
    KIND_FLOAT = 16,
    KIND_MINIFLOAT = 32, // Below 16 bits: converted and multiplied as matrices, nothing else.
    KINDS_INTEGER = KIND_UNSIGNED | KIND_SIGNED,
    KINDS_DATA = KIND_BITS | KINDS_INTEGER | KIND_FLOAT,
} TypeKind;

typedef enum { SPECIALS_IEEE, SPECIALS_NAN_ONLY, SPECIALS_NONE } Specials;

typedef struct {
    const char *name;
    TypeKind kind;
    int bits;     // Of one element.
    int elements; // 2 for packed types such as f16x2, where the first is in the low bits.
    int mantissa_bits;
    Specials specials;
} Type;

/// In the order of the modifiers rn, rz, rm and rp.
typedef enum { ROUND_NEAREST, ROUND_TO_ZERO, ROUND_DOWN, ROUND_UP } Rounding;

/// NULL for an unknown name.
const Type *type_named(const char *name);

static inline int type_bytes(const Type *type) {
    return type->bits * type->elements / 8;
}

static inline bool type_is(const Type *type, const char *name) {
    return strcmp(type->name, name) == 0;
}

static inline uint64_t zero_extend(uint64_t value, int bits) {
    return value & (UINT64_MAX >> (64 - bits));
}

static inline int64_t sign_extend(uint64_t value, int bits) {
    uint64_t sign = (uint64_t)1 << (bits - 1);
    return (int64_t)((zero_extend(value, bits) ^ sign) - sign);
}

/// An integer of `type`, widened to 64 bits.
static inline uint64_t type_extend(const Type *type, uint64_t value) {
    uint64_t sign = (uint64_t)(type->kind == KIND_SIGNED) << (type->bits - 1);
    return (zero_extend(value, type->bits) ^ sign) - sign;
}

static inline float f32_from_bits(uint64_t bits) {
    union {
        uint32_t bits;
        float value;
    } both = {.bits = (uint32_t)bits};
    return both.value;
}

/// A GPU's arithmetic makes only one NaN.
static inline uint64_t f32_to_bits(float value) {
    union {
        float value;
        uint32_t bits;
    } both = {.value = value};
    return value != value ? 0x7FFFFFFFU : both.bits;
}

/// The value of the element in the low bits of `code`.
double float_decode(const Type *type, uint64_t code);
/// Rounds once. Overflow gives the largest finite value where the type has no infinity.
uint64_t float_encode(const Type *type, double value, Rounding rounding);
/// The code of the largest finite value.
uint64_t float_largest(const Type *type);
/// Replaces a subnormal with the zero of its sign.
uint64_t float_flush(const Type *type, uint64_t code);
/// Sets the rounding of this thread's own arithmetic.
void float_set_rounding(Rounding rounding);

#endif
