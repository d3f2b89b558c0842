// Floating-point arithmetic. It is done in double under the instruction's rounding and then rounded
// to the type. Rounding twice is harmless in one direction, and to nearest for every operation here
// but fma. The approximate instructions give the correctly rounded result.
#include "emulator/isa/floating.h"

#include "emulator/isa/decode.h"

#include <math.h>

typedef enum {
    ADD,
    SUB,
    MUL,
    FMA,
    DIV,
    MIN,
    MAX,
    RCP,
    SQRT,
    RSQRT,
    EX2,
    LG2,
    SIN,
    COS,
    TANH,
} Operation;

uint64_t float_output(const Type *type, double value, Rounding rounding, unsigned flags) {
    if (flags & FLAG_SAT)
        value = value > 1 ? 1 : value > 0 ? value : 0;
    if ((flags & FLAG_RELU) && value <= 0)
        value = 0;
    uint64_t code = float_encode(type, value, rounding);
    if ((flags & FLAG_SATFINITE) && !isnan(value) &&
        zero_extend(code, type->bits - 1) > float_largest(type))
        code--; // From infinity.
    return flags & FLAG_FTZ ? float_flush(type, code) : code;
}

double float_extreme(double a, double b, bool largest, unsigned flags) {
    if (isnan(a) || isnan(b))
        return flags & FLAG_NAN ? NAN : isnan(a) ? b : a;
    bool a_is_less = a < b || (a == b && signbit(a));
    return a_is_less == largest ? b : a;
}

/// a * b + c for an exact product, rounded to odd: a narrower rounding of that is as good as one of
/// the exact sum.
static double fma_to_odd(double a, double b, double c) {
    double product = a * b, sum = product + c, c_part = sum - product;
    double error = (product - (sum - c_part)) + (c - c_part);
    uint64_t bits;
    memcpy(&bits, &sum, sizeof bits);
    if (!isfinite(sum) || error == 0 || (bits & 1))
        return sum;
    return nextafter(sum, error > 0 ? INFINITY : -INFINITY);
}

static double compute(const Instr *instr, const double *x) {
    switch ((Operation)instr->variant) {
    case ADD:
        return x[0] + x[1];
    case SUB:
        return x[0] - x[1];
    case MUL:
        return x[0] * x[1];
    case FMA:
        if (instr->type->bits < 64 && instr->rounding == ROUND_NEAREST)
            return fma_to_odd(x[0], x[1], x[2]);
        return fma(x[0], x[1], x[2]);
    case DIV:
        return x[0] / x[1];
    case MIN:
    case MAX: {
        double two = float_extreme(x[0], x[1], instr->variant == MAX, instr->flags);
        return instr->operand_count == 3
                   ? two
                   : float_extreme(two, x[2], instr->variant == MAX, instr->flags);
    }
    case RCP:
        return 1 / x[0];
    case SQRT:
        return sqrt(x[0]);
    case RSQRT:
        return 1 / sqrt(x[0]);
    case EX2:
        return exp2(x[0]);
    case LG2:
        return log2(x[0]);
    case SIN:
        return sin(x[0]);
    case COS:
        return cos(x[0]);
    default:
        return tanh(x[0]);
    }
}

static uint64_t compute_lane(const Warp *warp, const Instr *instr, int lane) {
    const Type *type = instr->type;
    uint64_t result = 0;
    for (int shift = 0; shift < type->elements * type->bits; shift += type->bits) {
        double inputs[3] = {0};
        for (int i = 1; i < instr->operand_count; i++) {
            // In a mixed-precision form, only the last operand has the result's type.
            bool narrow = instr->source_type && i + 1 < instr->operand_count;
            inputs[i - 1] = float_input(narrow ? instr->source_type : type,
                                        operand_row(warp, instr, i)[lane] >> shift, instr->flags);
        }
        result |= float_output(type, compute(instr, inputs), instr->rounding, instr->flags)
                  << shift;
    }
    return result;
}

static void execute_float(Warp *warp, const Instr *instr, Lanes lanes) {
    if (instr->rounding != ROUND_NEAREST)
        float_set_rounding(instr->rounding);
    FOR_LANES (lane, lanes)
        operand_row(warp, instr, 0)[lane] = compute_lane(warp, instr, lane);
    if (instr->rounding != ROUND_NEAREST)
        float_set_rounding(ROUND_NEAREST);
}

LANEWISE(execute_add_f32, f32_to_bits(f32_from_bits(a) + f32_from_bits(b)))
LANEWISE(execute_sub_f32, f32_to_bits(f32_from_bits(a) - f32_from_bits(b)))
LANEWISE(execute_mul_f32, f32_to_bits(f32_from_bits(a) * f32_from_bits(b)))
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
__attribute__((target_clones("fma", "default"))) // Otherwise each lane calls the C library.
#endif
LANEWISE(execute_fma_f32, f32_to_bits(fmaf(f32_from_bits(a), f32_from_bits(b), f32_from_bits(c))))

    static void decode_arithmetic(Decoder *decoder) {
    static Execute *const plain_f32[] = {execute_add_f32, execute_sub_f32, execute_mul_f32,
                                         execute_fma_f32};
    Instr *instr = decoder->instr;
    take_rounding(decoder);
    if (instr->type->bits < 64) {
        take_flag(decoder, "ftz", FLAG_FTZ);
        take_flag(decoder, "sat", FLAG_SAT);
    }
    if (instr->type->bits == 16 && instr->variant == FMA)
        take_flag(decoder, "relu", FLAG_RELU);
    if (!type_is(instr->type, "f32"))
        return;
    instr->source_type = take_type_if(decoder, KIND_FLOAT);
    if (!instr->source_type && !instr->flags && instr->rounding == ROUND_NEAREST)
        instr->execute = plain_f32[instr->variant];
}

static void decode_function(Decoder *decoder) {
    if (!take_rounding(decoder))
        take_one(decoder, "approx full");
    take_flag(decoder, "ftz", FLAG_FTZ);
}

static void decode_extreme(Decoder *decoder) {
    take_flag(decoder, "ftz", FLAG_FTZ);
    take_flag(decoder, "NaN", FLAG_NAN);
}

static uint64_t sign_bits(const Type *type) {
    uint64_t sign = (uint64_t)1 << (type->bits - 1);
    return type->elements == 2 ? sign | sign << type->bits : sign;
}

static uint64_t flush_elements(const Instr *instr, uint64_t codes) {
    const Type *type = instr->type;
    if (!(instr->flags & FLAG_FTZ))
        return codes;
    uint64_t low = zero_extend(float_flush(type, codes), type->bits);
    return type->elements == 2 ? low | float_flush(type, codes >> type->bits) << type->bits : low;
}

LANEWISE(execute_abs, flush_elements(instr, a) & ~sign_bits(instr->type))
LANEWISE(execute_neg, flush_elements(instr, a) ^ sign_bits(instr->type))
LANEWISE(execute_copysign, (a & sign_bits(instr->type)) | (b & ~sign_bits(instr->type)))

static void decode_sign(Decoder *decoder) {
    take_flag(decoder, "ftz", FLAG_FTZ);
}

const Opcode float_opcodes[] = {
    {"add", "dvv", decode_arithmetic, execute_float, ADD, .kinds = KIND_FLOAT},
    {"sub", "dvv", decode_arithmetic, execute_float, SUB, .kinds = KIND_FLOAT},
    {"mul", "dvv", decode_arithmetic, execute_float, MUL, .kinds = KIND_FLOAT},
    {"fma", "dvvv", decode_arithmetic, execute_float, FMA, .kinds = KIND_FLOAT},
    {"mad", "dvvv", decode_arithmetic, execute_float, FMA, .kinds = KIND_FLOAT},
    {"min", "dvv?v", decode_extreme, execute_float, MIN, .kinds = KIND_FLOAT},
    {"max", "dvv?v", decode_extreme, execute_float, MAX, .kinds = KIND_FLOAT},
    {"div", "dvv", decode_function, execute_float, DIV, .kinds = KIND_FLOAT},
    {"rcp", "dv", decode_function, execute_float, RCP, .kinds = KIND_FLOAT},
    {"sqrt", "dv", decode_function, execute_float, SQRT, .kinds = KIND_FLOAT},
    {"rsqrt", "dv", decode_function, execute_float, RSQRT, .kinds = KIND_FLOAT},
    {"ex2", "dv", decode_function, execute_float, EX2, .kinds = KIND_FLOAT},
    {"lg2", "dv", decode_function, execute_float, LG2, .kinds = KIND_FLOAT},
    {"sin", "dv", decode_function, execute_float, SIN, .kinds = KIND_FLOAT},
    {"cos", "dv", decode_function, execute_float, COS, .kinds = KIND_FLOAT},
    {"tanh", "dv", decode_function, execute_float, TANH, .kinds = KIND_FLOAT},
    {"abs", "dv", decode_sign, execute_abs, .kinds = KIND_FLOAT},
    {"neg", "dv", decode_sign, execute_neg, .kinds = KIND_FLOAT},
    {"copysign", "dvv", NULL, execute_copysign, .kinds = KIND_FLOAT},
    {0},
};
