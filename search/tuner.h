// The tuning loop. Without the target's GPU, trials are estimated and only the leaders are compiled
// and checked. With it, every trial is compiled, checked and timed, and the leaders are compared.
#ifndef TUNE_SEARCH_TUNER_H
#define TUNE_SEARCH_TUNER_H

#include "db/db.h"
#include "measure/fleet.h"
#include "search/space.h"

/// All of it is borrowed.
typedef struct {
    const Problem *problem;
    const Target *target;
    Rules rules;
    ExtraPostprocs extra;
    RecordKey key;
    Database *db;
    Runner *runner;
    int jobs;
    /// May be NULL. Otherwise `runner` is its first, and it says where to compile in place of
    /// `jobs`.
    Fleet *fleet;
    /// The leaders are neither compared nor, if estimated, checked. A later search does that, even
    /// one that has no trial left to do. Until then the summary's best may be stale or missing.
    bool postpones_final;
    /// Estimated leaders are checked only until one passes.
    bool checks_one_leader;
    /// No new trials: the stored leaders are compiled, checked and, if the runner can, timed again.
    bool remeasures;
    tune_search_options options;
} Tuning;

/// The statuses and the summary are those of tune_search.
tune_status tuner_search(const tune_summary **out, Arena *arena, const Tuning *tuning);

/// The model's favourite among a few hundred candidates, always the same one. It is not compiled,
/// checked or stored, and needs only `problem`, `target` and `rules`.
tune_status tuner_pick(Record *out, Arena *arena, const Tuning *tuning);

/// A record's failure if a filter turned it down.
#define FAILURE_REJECTED "rejected"
/// "compile", "wrong_result" or "device" for a status that blames a candidate; else NULL.
const char *failure_kind(tune_status status);
/// Of any of its kernels.
int64_t most_shared_bytes(const Program *program);

/// The public form of a checked record. It borrows the strings.
const tune_record *tuner_public_record(Arena *arena, const Record *record);

#endif
