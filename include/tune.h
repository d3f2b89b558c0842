/// The public interface of tune, an autotuning schedule search framework.
///
/// Options start from their TUNE_*_INIT, treat zero as the default and may be NULL. Structures only
/// ever grow at the end, so do not copy or allocate those that the library hands out.
/// The library never prints, exits or handles a signal. Running out of memory aborts.
#ifndef TUNE_H
#define TUNE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TUNE_API __attribute__((visibility("default")))

/// Values are never renumbered.
typedef enum {
    TUNE_OK = 0,
    TUNE_ERR_ARGUMENT = 1,     ///< A bad option, name or shape.
    TUNE_ERR_PARSE = 2,        ///< Text or a file that is not in its format.
    TUNE_ERR_IO = 3,           ///< A file that cannot be read or written.
    TUNE_ERR_SCHEDULE = 4,     ///< A primitive refused.
    TUNE_ERR_REJECTED = 5,     ///< A postprocessor rejected the schedule for this target.
    TUNE_ERR_COMPILE = 6,      ///< NVRTC refused the generated source.
    TUNE_ERR_DEVICE = 7,       ///< The driver failed, or a kernel faulted or did not end.
    TUNE_ERR_WRONG_RESULT = 8, ///< A kernel disagreed with the reference.
    TUNE_ERR_NOT_FOUND = 9,    ///< No record, or no candidate that works.
    TUNE_ERR_UNAVAILABLE = 10, ///< A library or device that the call needs is missing.
    TUNE_ERR_DATABASE = 11,    ///< The database is damaged, foreign or of a newer format.
    TUNE_ERR_INTERRUPTED = 12, ///< The caller cancelled.
} tune_status;

/// As in "1.2.3".
TUNE_API const char *tune_version(void);
/// Explains this thread's latest failure. Borrowed, never NULL, valid until its next tune_ call.
TUNE_API const char *tune_last_error(void);

/// A workload at one shape, for one target. Immutable, so threads may share it.
typedef struct tune_problem tune_problem;

typedef struct {
    size_t struct_size;
    const char *workload; ///< The name of a built-in workload, or the path of a file.
    const char *shape;    ///< "M=512,N=4096" or "512x4096x4096". NULL keeps the workload's sizes.
    /// A GPU such as "a100", or an architecture such as "sm_80". NULL and "auto" mean this
    /// machine's first GPU, and without one an H100.
    const char *target;
    /// The workload's text, in place of a file. `workload` is then only its name, and may be NULL.
    const char *source;
    /// The sizes that kernels take at launch, as in "M" or "B,M". `shape` gives the values that
    /// they are tuned for.
    const char *dynamic;
} tune_problem_options;
#define TUNE_PROBLEM_INIT ((tune_problem_options){.struct_size = sizeof(tune_problem_options)})

/// Copies what it keeps of `options`. The caller owns `*out`, which is NULL on failure.
TUNE_API tune_status tune_problem_open(tune_problem **out, const tune_problem_options *options);
/// Accepts NULL.
TUNE_API void tune_problem_close(tune_problem *problem);

/// A database of records, and the means to add to it. One thread uses a context at a time; several
/// contexts and processes may share a file.
typedef struct tune_context tune_context;

typedef struct {
    size_t struct_size;
    const char *db_path; ///< Created by the first search. NULL keeps the records in memory.
    int64_t jobs;        ///< Threads that compile; by default one for each processor.
} tune_context_options;
#define TUNE_CONTEXT_INIT ((tune_context_options){.struct_size = sizeof(tune_context_options)})

/// Copies what it keeps of `options`. The caller owns `*out`, which is NULL on failure.
TUNE_API tune_status tune_context_open(tune_context **out, const tune_context_options *options);
/// Frees the context with everything borrowed from it. Accepts NULL.
TUNE_API void tune_context_close(tune_context *context);

/// A schedule whose kernel matched the reference.
typedef struct {
    const char *schedule; ///< Its primitives, one per line.
    double time_us;
    bool measured;          ///< Otherwise the time is only the performance model's estimate.
    const char *checked_on; ///< "gpu", "cpu" or "emulator".
    const char *device;     ///< What it was measured on, or NULL.
    const char *timing;     ///< How it was measured, or NULL.
    int64_t registers;      ///< Per thread.
    int64_t shared_bytes;   ///< Per block.
    /// What made it, or NULL: tune, NVRTC or the C compiler, and the driver's version of CUDA.
    const char *tune_version, *compiler_version, *driver_version;
} tune_record;

/// The best stored record, or TUNE_ERR_NOT_FOUND. An estimate never outranks a measurement.
/// `*out` is borrowed from the context until the next call that takes the context.
TUNE_API tune_status tune_best(const tune_record **out, tune_context *context,
                               const tune_problem *problem);

typedef enum {
    TUNE_PHASE_ESTIMATING = 0, ///< The model ranks candidates.
    TUNE_PHASE_CHECKING = 1,   ///< The leaders are compiled and checked.
    TUNE_PHASE_MEASURING = 2,  ///< Candidates are compiled, checked and timed.
    TUNE_PHASE_COMPARING = 3,  ///< The leaders are timed again, side by side.
} tune_phase;

typedef struct {
    tune_phase phase;
    int64_t done, total; ///< Trials, or leaders. `total` is 0 if only time limits them.
    double best_time_us; ///< 0 until there is one.
    bool measured;       ///< Otherwise that time is an estimate.
    double seconds_left; ///< In this phase; negative if not known.
} tune_progress;

typedef struct {
    size_t struct_size;
    /// How many trials the database should hold in the end, of this kind and device. A trial is a
    /// distinct candidate that passed the postprocessors. By default 2,000, or on a GPU as many as
    /// a given `seconds` allows.
    int64_t trials;
    double seconds; ///< No trial begins later. The leaders are still checked or compared.
    uint64_t seed;  ///< Without a GPU, one seed gives one result.
    /// "learned", "evolutionary" or "random". The default is "learned" where trials are measured
    /// and XGBoost is installed, and else "evolutionary", which has only the analytic model.
    const char *strategy;
    /// Both are called often, on the searching thread, with `user`.
    void (*progress)(void *user, const tune_progress *progress);
    bool (*cancelled)(void *user);
    void *user;
    /// Stops once so many trials in a row have gained less than 1% together, stored ones included.
    int64_t patience;
} tune_search_options;
#define TUNE_SEARCH_INIT ((tune_search_options){.struct_size = sizeof(tune_search_options)})

/// Why some candidates came to nothing.
typedef struct tune_reason {
    const struct tune_reason *next;
    const char *name;
    int64_t count;
    const char *example;
} tune_reason;

typedef enum {
    TUNE_STOP_TRIALS = 0,    ///< The trials are done.
    TUNE_STOP_TIME = 1,      ///< The time is up.
    TUNE_STOP_EXHAUSTED = 2, ///< The space has no more candidates.
    TUNE_STOP_STALLED = 3,   ///< Thousands of draws in a row found no new one.
    TUNE_STOP_CANCELLED = 4,
    TUNE_STOP_CONVERGED = 5, ///< The patience ran out.
} tune_stop;

typedef struct {
    const tune_record *best; ///< Of this search and earlier ones; NULL if there is none.
    const char *device;      ///< What the trials were measured on; NULL if they were estimated.
    int64_t trials, earlier_trials; ///< The second are among the first.
    tune_stop stop;
    /// Lists of the losses of this search and earlier ones, the most frequent first: by the
    /// postprocessor that rejected them, by the kind of failure ("compile", "wrong_result" or
    /// "device"), and under "schedule" the choices that a primitive refused.
    const tune_reason *rejected, *failed, *refused;
    double library_time_us; ///< cuBLASLt's, measured beside the best; 0 if it was not.
    double seconds;
    /// A GPU of the target's architecture that did the checks, but is not the target; or NULL.
    const char *other_gpu;
    const char *cost_model;      ///< What guided the search: "learned", "analytic" or "none".
    const char *why_not_learned; ///< If XGBoost was wanted and is missing, the cause; else NULL.
} tune_summary;

/// Searches for the fastest schedule, and stores every trial. Trials are measured if this machine
/// has the target's GPU; otherwise they are estimated, and the leaders checked on the emulator.
///
/// `*out` is borrowed as that of tune_best is. It is also set when the search was cancelled
/// (TUNE_ERR_INTERRUPTED) or found nothing that works (TUNE_ERR_NOT_FOUND), and else NULL.
TUNE_API tune_status tune_search(const tune_summary **out, tune_context *context,
                                 const tune_problem *problem, const tune_search_options *options);

#ifdef __cplusplus
}
#endif

#endif
