// What the database says about one problem, gathered for the page.
#ifndef TUNE_CLI_REPORT_STUDY_H
#define TUNE_CLI_REPORT_STUDY_H

#include "db/db.h"
#include "target/target.h"

typedef struct {
    RecordKey key;
    int64_t stored_trials; // Of every source and device.
    Record best;           // Has no schedule if no record was checked.
    bool has_target;       // False if the target's peaks are not known.
    Target target;
} Subject;

typedef VEC(Subject) Subjects;

typedef struct {
    double time_us, estimate_us;
    const char *answers;
    int number; // From 1, among failed trials too.
} Sample;

typedef VEC(Sample) Samples;

/// Times of different sources or devices do not compare, so only the best record's are studied.
typedef struct {
    const Subject *subject;
    bool measured;
    int trials;
    Samples samples;           // The trials that did not fail, in their order.
    VEC(tune_reason) losses;   // Rejections, then failures.
    const char *source;        // Of the best record's kernel; NULL if it cannot be built, and
    const char *why_no_source; // then this says why.
} Study;

tune_status subject_read(Subject *out, Arena *arena, Database *db, const RecordKey *key,
                         int64_t trials);
bool subject_is_measured(const Subject *subject);
/// The roofline's time over the best record's; 0 if either is missing.
double subject_roofline_share(const Subject *subject);

typedef struct {
    const char *name;
    double flops_per_s;
} RateUnit;

/// The unit of arithmetic that suits its target.
RateUnit subject_rate_unit(const Subject *subject);

tune_status study_read(Study *out, Arena *arena, Database *db, const Subject *subject);

#endif
