/// The public interface of tune, an autotuning schedule search framework.
#ifndef TUNE_H
#define TUNE_H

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

#ifdef __cplusplus
}
#endif

#endif
