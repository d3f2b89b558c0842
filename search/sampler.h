// Rules ask, a sampler answers. A candidate is its list of answers.
#ifndef TUNE_SEARCH_SAMPLER_H
#define TUNE_SEARCH_SAMPLER_H

#include <stdint.h>

typedef struct Sampler Sampler;

/// Returns one of `options`, of which there is at least one; neighbours in that list are similar
/// choices. `name` is asked at most once per candidate. Which questions follow, and their options,
/// may depend on the answer. Both arguments are copied if they are kept.
int64_t sampler_choose(Sampler *sampler, const char *name, const int64_t *options, int count);

#endif
