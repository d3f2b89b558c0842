// An operation needs only one row: a scalar is computed as one lane of a vector, and a vector lane
// by lane, when they have none of their own. No row depends on how subnormals are flushed, sets
// errno in a vector, or needs a header.
#include "codegen/c_table.h"

#include "target/signature_rows.h"

// clang-format off
enum {
    NEON = 1 << VECTORS_NEON,
    FMA3 = 1 << VECTORS_AVX2 | 1 << VECTORS_AVX512,
    X86 = 1 << VECTORS_SSE2 | FMA3,
};

#define LIBRARY(name, function)                                                                    \
    {UNARY(name, F32, 1), "__builtin_" function "f(a)"},                                           \
    {UNARY(name, F64, 1), "__builtin_" function "(a)"}

// What passes through an empty asm is rounded: the compiler cannot fuse it into a sum.
#define ROUNDED(T, lanes)                                                                          \
    {CAST(T, T, lanes), "__asm__(\"\" : \"+w\"(a));\nreturn a;", NEON},                            \
    {CAST(T, T, lanes), "__asm__(\"\" : \"+v\"(a));\nreturn a;", X86}

#define UNFUSED(name, symbol)                                                                      \
    {BINARY(name, F32, 1), "@cast(@cast(a) " symbol " @cast(b))"},                                 \
    {BINARY(name, F64, 1), "volatile double x = a, y = b, result = x " symbol " y;\nreturn result;"}

#define EXTREME(name, symbol)                                                                      \
    {BINARY(name, F32, ANY_VECTOR), "@select((a " symbol " b) | (b != b), a, b)"},                 \
    {BINARY(name, F32, 1), "a " symbol " b || b != b ? a : b"},                                    \
    {BINARY(name, F64, 1), "a " symbol " b || b != b ? a : b"},                                    \
    {BINARY(name, I32, 1), "a " symbol " b ? a : b"},                                              \
    {BINARY(name, U32, 1), "a " symbol " b ? a : b"},                                              \
    {TERNARY(name "3", F32, ANY_VECTOR), "@" name "(@" name "(a, b), c)"}

#define TO_INTEGERS(FROM)                                                                          \
    {CAST(FROM, I32, 1), "a != a ? 0 : a >= 0x1p31 ? 0x7FFFFFFF : a < -0x1p31 ? ~0x7FFFFFFF : (int)a"}, \
    {CAST(FROM, U32, 1), "a >= 0x1p32 ? 0xFFFFFFFF : a > 0 ? (unsigned)a : 0"},                    \
    {CAST(FROM, U8, 1), "a >= 255 ? 255 : a > 0 ? (int)a : 0"}

// The last bit remembers that something was dropped, which is all that a second rounding needs.
#define ROUND_TO_ODD(FROM, exact)                                                                  \
    {CONVERT("round_to_odd", FROM, F32, 1),                                                        \
     "union { float value; unsigned bits; } near = {(float)a};\n"                                  \
     exact " wanted = a, got = (" exact ")near.value;\n"                                           \
     "near.bits -= wanted < 0 ? got < wanted : got > wanted;\n"                                    \
     "near.bits |= got != wanted;\n"                                                               \
     "return near.value;"}

// A small float with `dropped` fewer fraction bits than f32, and a bias that is `rebias` lower.
// Below its smallest normal number, a code is a count of the smallest subnormal.
#define NARROW(T, dropped, rebias, largest, smallest_normal, per_subnormal, sign_bit, nan)         \
    {CAST(F32, T, ANY_VECTOR),                                                                     \
     "$f32 size = @min(@abs(a), @splat(" largest "));\n"                                           \
     "$u32 bits = ($u32)size - (" rebias "u << 23);\n"                                             \
     "$u32 normal = (bits + ((1u << " dropped ") / 2 - 1) + (bits >> " dropped " & 1)) >> " dropped ";\n" \
     "$u32 count = ($u32)(size * " per_subnormal " + 0x1p23f) & 0xFFFF;\n"                         \
     "$f32 code = @select(size < " smallest_normal ", ($f32)count, ($f32)normal);\n"               \
     "code = ($f32)(($u32)code | ($u32)a >> 31 << " sign_bit ");\n"                                \
     "return @code(($u32)@select(a != a, ($f32)(($u32){0} + " nan "), code));"}
#define WIDEN(T, dropped, rebias, subnormal, sign_bit, first_special)                              \
    {CAST(T, F32, ANY_VECTOR),                                                                     \
     "$u32 code = @bits(a);\n"                                                                     \
     "$i32 size = ($i32)(code & ((1u << " sign_bit ") - 1)), bits = size << " dropped ";\n"        \
     "$f32 value = @select(bits < 1 << 23, __builtin_convertvector(size, $f32) * " subnormal ",\n" \
     "                     ($f32)(bits + (" rebias " << 23)));\n"                                  \
     "value = @select(size >= " first_special ", ($f32)(bits | 0x7F800000), value);\n"             \
     "return ($f32)(($u32)value | code >> " sign_bit " << 31);"}

// Splits x into n ln 2 + r, with |r| below 0.35. The first part of ln 2 is so short that its
// product is exact.
#define REDUCE_BY_LN2                                                                              \
    "$f32 n = @nearest(x * 1.44269504f);\n"                                                        \
    "$f32 r = @cast(x - n * 0x1.62e4p-1f) - n * 0x1.7f7d1cp-20f;\n"

static const CRow rows[] = {
    {{"select", TYPE_F32, ANY_VECTOR, 3, {TYPE_BOOL, TYPE_F32, TYPE_F32}},
     "($f32)((a & ($i32)b) | (~a & ($i32)c))"},
    {BINARY("both", BOOL, ANY_VECTOR), "a & b"},
    {BINARY("either", BOOL, ANY_VECTOR), "a | b"},
    {UNARY("not", BOOL, ANY_VECTOR), "~a"},
    ROUNDED(F32, 1), ROUNDED(F32, 4), ROUNDED(F32, 8), ROUNDED(F32, 16), ROUNDED(F64, 1),

    {TERNARY("fma", F32, 4), "__builtin_ia32_vfmaddps(a, b, c)", FMA3},
    {TERNARY("fma", F32, 8), "__builtin_ia32_vfmaddps256(a, b, c)", FMA3},
    {TERNARY("fma", F32, 16), "__builtin_ia32_vfmaddps512_mask(a, b, c, -1, 4)", FMA3},
    {TERNARY("fma", F32, 4),
     "__asm__(\"fmla %0.4s, %1.4s, %2.4s\" : \"+w\"(c) : \"w\"(a), \"w\"(b));\nreturn c;", NEON},
    {TERNARY("fma", F32, 1), "__builtin_fmaf(a, b, c)"},
    {TERNARY("fma", F64, 1), "__builtin_fma(a, b, c)"},
    UNFUSED("add", "+"), UNFUSED("sub", "-"), UNFUSED("mul", "*"),
    EXTREME("max", ">"), EXTREME("min", "<"),

    {UNARY("abs", F32, ANY_VECTOR), "($f32)(($u32)a & 0x7FFFFFFF)"},
    {UNARY("abs", I32, 1), "a < 0 ? -(unsigned)a : (unsigned)a"},
    {UNARY("sqrt", F32, 4), "__builtin_ia32_sqrtps(a)", X86},
    {UNARY("sqrt", F32, 8), "__builtin_ia32_sqrtps256(a)", X86},
    {UNARY("sqrt", F32, 1), "__builtin_sqrtf(a)", NEON},
    {UNARY("sqrt", F64, 1), "__builtin_sqrt(a)"},
    {UNARY("rsqrt", F32, 1), "1 / @sqrt(a)"},
    {UNARY("rsqrt", F32, ANY_VECTOR), "1 / @sqrt(a)"},
    {UNARY("rsqrt", F64, 1), "1 / __builtin_sqrt(a)"},
    LIBRARY("abs", "fabs"), LIBRARY("round", "rint"), LIBRARY("floor", "floor"),
    LIBRARY("ceil", "ceil"), LIBRARY("log", "log"), LIBRARY("erf", "erf"),
    {UNARY("exp", F64, 1), "__builtin_exp(a)"},
    {UNARY("exp2", F64, 1), "__builtin_exp2(a)"},
    {UNARY("tanh", F64, 1), "__builtin_tanh(a)"},

    // The parts of the exponentials: a whole number near a small value, e^a - 1 by its series for a
    // reduced argument, and a 2^b in two steps, so that it can overflow or become subnormal.
    {UNARY("nearest", F32, ANY_VECTOR), "@cast(a + 0x1.8p23f) - 0x1.8p23f"},
    {UNARY("series", F32, ANY_VECTOR),
     "$f32 tail = 1.0f / 120 + a * (1.0f / 720 + a * (1.0f / 5040 + a * (1.0f / 40320)));\n"
     "return a + a * a * (0.5f + a * (1.0f / 6 + a * (1.0f / 24 + a * tail)));"},
    {BINARY("scale", F32, ANY_VECTOR),
     "$i32 n = ($i32)(b + 0x1.8p23f) - 0x4B400000, half = n >> 1;\n"
     "return a * ($f32)(($u32)(half + 127) << 23) * ($f32)(($u32)(n - half + 127) << 23);"},
    {BINARY("clamp", F32, ANY_VECTOR), "@select(a > b, b, @select(a < -b, -b, a))"},
    {UNARY("exp", F32, ANY_VECTOR),
     "$f32 x = @clamp(a, @splat(110));\n" REDUCE_BY_LN2 "return @scale(1 + @series(r), n);"},
    {UNARY("exp2", F32, ANY_VECTOR),
     "$f32 x = @clamp(a, @splat(160)), n = @nearest(x);\n"
     "return @scale(1 + @series((x - n) * 0.693147181f), n);"},
    {UNARY("tanh", F32, ANY_VECTOR),
     "$f32 x = 2 * @clamp(@abs(a), @splat(10));\n" REDUCE_BY_LN2
     "$f32 power = @scale(@splat(1), n), grown = @series(r) * power + (power - 1);\n"
     "return ($f32)(($u32)(grown / (grown + 2)) | (($u32)a & 0x80000000));"},
    {UNARY("flush", F32, ANY_VECTOR), "@select(@abs(a) < 0x1p-126f, ($f32)(($u32)a & 0x80000000), a)"},
    {UNARY("ex2.approx.ftz", F32, ANY_VECTOR), "@flush(@exp2(a))"},
    {UNARY("rcp.approx.ftz", F32, ANY_VECTOR), "@flush(1 / @flush(a))"},

#define FIND_NTH_SET                                                                               \
     "long long left = (int)c;\n"                                                                  \
     "int at = b & 31, step = left > 0 ? 1 : -1;\n"                                                \
     "if (left == 0)\n"                                                                            \
     "    return a >> at & 1 ? at : -1;\n"                                                         \
     "for (; at >= 0 && at < 32; at += step)\n"                                                    \
     "    if (a >> at & 1 && (left -= step) == 0)\n"                                               \
     "        return at;\n"                                                                        \
     "return -1;"
    {{"fns", TYPE_U32, 1, 3, {TYPE_U32, TYPE_U32, TYPE_I32}}, FIND_NTH_SET},
    {TERNARY("fns", U32, 1), FIND_NTH_SET},
    {UNARY("ffs", U32, 1), "__builtin_ffs(a)"},

    // Integer operators, with a result for every input.
    {BINARY("div", I32, 1), "b == 0 ? 0 : b == -1 ? (int)-(unsigned)a : a / b"},
    {BINARY("div", U32, 1), "b == 0 ? 0 : a / b"},
    {BINARY("mod", I32, 1), "b == 0 ? a : b == -1 ? 0 : a % b"},
    {BINARY("mod", U32, 1), "b == 0 ? a : a % b"},
    {BINARY("shl", U32, ANY_VECTOR), "a << (b & 31) & ($u32)(b < 32)"},
    {BINARY("shr", U32, ANY_VECTOR), "a >> (b & 31) & ($u32)(b < 32)"},
    {BINARY("shl", U32, 1), "b < 32 ? a << b : 0"},
    {BINARY("shr", U32, 1), "b < 32 ? a >> b : 0"},
    {BINARY("shr", I32, 1), "a >> ((unsigned)b < 32 ? b : 31)"},

    // Casts. Those that have no row go through f32, or are C's own.
    {CONVERT("from_upper_half", U16, F32, ANY_VECTOR), "($f32)(@bits(a) << 16)"},
    {CONVERT("from_upper_half", U16, F32, 1),
     "union { unsigned bits; float value; } wide = {(unsigned)a << 16};\nreturn wide.value;"},
    {CONVERT("upper_half", F32, U16, ANY_VECTOR),
     "$u32 bits = ($u32)a, nan = ($u32)(a != a);\n"
     "return @code(((bits + 0x7FFF + (bits >> 16 & 1)) >> 16 & ~nan) | nan >> 17);"},
    {CAST(F16, F32, 8),
     "typedef short Halves __attribute__((vector_size(16)));\n"
     "return __builtin_ia32_vcvtph2ps256((Halves)a);", FMA3},
    NARROW(F16, "13", "112", "65536", "0x1p-14f", "0x1p24f", "15", "0x7FFF"),
    NARROW(E5M2, "21", "112", "57344", "0x1p-14f", "0x1p16f", "7", "0x7F"),
    NARROW(E4M3, "20", "120", "448", "0x1p-6f", "0x1p9f", "7", "0x7F"),
    NARROW(E2M1, "22", "126", "6", "1", "2", "3", "7"),
    WIDEN(F16, "13", "112", "0x1p-24f", "15", "0x7C00"),
    WIDEN(E5M2, "21", "112", "0x1p-16f", "7", "0x7C"),
    WIDEN(E4M3, "20", "120", "0x1p-9f", "7", "0x7F"),
    WIDEN(E2M1, "22", "126", "0.5f", "3", "8"),
    TO_INTEGERS(F32), TO_INTEGERS(F64),
    ROUND_TO_ODD(F64, "double"), ROUND_TO_ODD(I32, "double"), ROUND_TO_ODD(U32, "double"),
    ROUND_TO_ODD(INDEX, "long long"),

    // One e2m1 element of a byte; b is its shift.
    {{"nibble", TYPE_E2M1, 1, 2, {TYPE_U8, TYPE_U32}}, "a >> b & 15"},
    {{"with_nibble", TYPE_U8, 1, 3, {TYPE_U8, TYPE_U32, TYPE_E2M1}}, "(a & 0xF0 >> b) | c << b"},
};
// clang-format on

const CRow *c_row_find(const Signature *signature, VectorUnit unit) {
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Signature own = rows[i].signature;
        if (own.lanes == ANY_VECTOR && signature->lanes > 1)
            own.lanes = signature->lanes;
        if (intrinsic_same_signature(&own, signature) &&
            (!rows[i].units || rows[i].units >> unit & 1))
            return &rows[i];
    }
    return NULL;
}
