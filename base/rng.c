#include "base/rng.h"

#include <math.h>

uint64_t hash_bytes(const void *bytes, size_t length) {
    uint64_t hash = 0xCBF29CE484222325U; // FNV-1a
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001B3U;
    return hash_mix(hash, length);
}

uint64_t rng_next(Rng *rng) {
    return hash_mix(0, rng->state += 0x9E3779B97F4A7C15U);
}

int64_t rng_below(Rng *rng, int64_t bound) {
    return (int64_t)(rng_next(rng) % (uint64_t)bound);
}

double rng_uniform(Rng *rng) {
    return (double)(rng_next(rng) >> 11) * 0x1p-53;
}

double rng_normal(Rng *rng) {
    const double two_pi = 6.283185307179586;
    double radius = sqrt(-2 * log(1 - rng_uniform(rng))); // Box-Muller
    return radius * cos(two_pi * rng_uniform(rng));
}
