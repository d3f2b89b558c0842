// Seeded random numbers (SplitMix64) and hashing. Start a generator as `Rng rng = {seed}`.
#ifndef TUNE_BASE_RNG_H
#define TUNE_BASE_RNG_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t state;
} Rng;

/// Folds `value` into `hash`; every bit of the result depends on every bit of both.
static inline uint64_t hash_mix(uint64_t hash, uint64_t value) {
    uint64_t bits = (hash + 1) * 0x9E3779B97F4A7C15U + value;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31);
}

uint64_t hash_bytes(const void *bytes, size_t length);

uint64_t rng_next(Rng *rng);
/// In [0, bound), for bound > 0.
int64_t rng_below(Rng *rng, int64_t bound);
/// In [0, 1).
double rng_uniform(Rng *rng);
/// Mean 0, variance 1.
double rng_normal(Rng *rng);

#endif
