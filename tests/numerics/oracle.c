#include "tests/numerics/oracle.h"

#include <math.h>

static const struct {
    int fraction_bits, bias;
    uint64_t last_finite;
} formats[TYPE_COUNT] = {[TYPE_E2M1] = {1, 1, 0x7},
                         [TYPE_E4M3] = {3, 7, 0x7E},
                         [TYPE_E5M2] = {2, 15, 0x7B},
                         [TYPE_BF16] = {7, 127, 0x7F7F},
                         [TYPE_F16] = {10, 15, 0x7BFF}};

// As if no code were an infinity or a NaN.
static double magnitude(Type type, uint64_t code) {
    int places = formats[type].fraction_bits, exponent = (int)(code >> places);
    double fraction = ldexp((double)(code % (1U << places)), -places);
    return exponent ? ldexp(1 + fraction, exponent - formats[type].bias)
                    : ldexp(fraction, 1 - formats[type].bias);
}

double oracle_value(Type type, uint64_t bits) {
    union {
        uint64_t bits;
        int32_t i32;
        float f32;
        double f64;
    } pun = {bits};
    if (!formats[type].bias)
        return type == TYPE_F64   ? pun.f64
               : type == TYPE_F32 ? (double)pun.f32
               : type == TYPE_I32 ? (double)pun.i32
                                  : (double)bits;
    uint64_t sign = UINT64_C(1) << (type_bits(type) - 1), code = bits % sign;
    bool is_infinite = code == formats[type].last_finite + 1 && type != TYPE_E4M3;
    double size = code <= formats[type].last_finite ? magnitude(type, code)
                  : is_infinite                     ? INFINITY
                                                    : NAN;
    return bits & sign ? -size : size;
}

double oracle_nearest(Type type, double value) {
    if (!formats[type].bias)
        return type == TYPE_F32 ? (float)value : value;
    if (isnan(value))
        return type == TYPE_E2M1 ? 6 : NAN;
    // The 16-bit types round to the code of infinity as if it were the next number.
    uint64_t below = 0, above = formats[type].last_finite + (type_bits(type) == 16);
    while (above - below > 1) {
        uint64_t middle = (below + above) / 2;
        *(magnitude(type, middle) <= fabs(value) ? &below : &above) = middle;
    }
    double tie = (magnitude(type, below) + magnitude(type, above)) / 2;
    bool down = fabs(value) < tie || (fabs(value) == tie && below % 2 == 0);
    return copysign(oracle_value(type, down ? below : above), value);
}
