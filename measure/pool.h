// Threads that compile while the caller checks and times. One thread uses a pool.
#ifndef TUNE_MEASURE_POOL_H
#define TUNE_MEASURE_POOL_H

#include "codegen/backend.h"

typedef struct Pool Pool;
typedef struct Compilation Compilation;

tune_status pool_open(Pool **out, int threads);
/// Drops the compilations that have not begun, and waits for those that have. Accepts NULL.
void pool_close(Pool *pool);

/// Copies `source` and `target`. Compilations begin in the order of their submission.
Compilation *pool_submit(Pool *pool, const char *source, const Target *target);
/// Waits for one compilation and gives what backend_compile would; the image is copied into
/// `arena`. The handle ends here. One that is never waited for ends with the pool.
tune_status pool_wait(Image *out, Arena *arena, Pool *pool, Compilation *compilation);

#endif
