// Vectors in generated code. Each is a container of bits that is taken apart, and put together, by
// halves; the number of lanes is a power of two.
#ifndef TUNE_CODEGEN_VECTOR_H
#define TUNE_CODEGEN_VECTOR_H

#include "codegen/prelude.h"
#include "target/intrinsics.h"

/// As "bf16x2", or "f32" for one lane.
const char *vector_name(Arena *arena, Type type, int lanes);
/// `lanes` are those of the whole vector. The results bind as tightly as a call.
const char *vector_half(Prelude *prelude, Type type, int lanes, const char *vector, bool high);
const char *vector_join(Prelude *prelude, Type type, int lanes, const char *low, const char *high);
const char *vector_broadcast(Prelude *prelude, Type type, int lanes, const char *scalar);

#endif
