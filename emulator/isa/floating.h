// The modifiers that floating-point instructions share.
#ifndef TUNE_EMULATOR_ISA_FLOATING_H
#define TUNE_EMULATOR_ISA_FLOATING_H

#include "emulator/ptx/program.h"

/// The element in the low bits of `code`, flushed if `flags` has FLAG_FTZ.
static inline double float_input(const Type *type, uint64_t code, unsigned flags) {
    if (flags & FLAG_FTZ)
        code = float_flush(type, code);
    return type->bits == 32 ? f32_from_bits(code) : float_decode(type, code);
}

/// Rounds `value`, and applies the saturating and flushing flags.
uint64_t float_output(const Type *type, double value, Rounding rounding, unsigned flags);

/// min and max as PTX has them: -0 is below +0, and a NaN loses unless `flags` has FLAG_NAN.
double float_extreme(double a, double b, bool largest, unsigned flags);

#endif
