// Assertions on experiments. A failure prints the experiment, so a table's row identifies itself.
#ifndef TUNE_TESTS_HARNESS_EXPECT_H
#define TUNE_TESTS_HARNESS_EXPECT_H

#include "tests/harness/harness.h"

/// The text of examples/NAME.schedule.
const char *example_schedule(Arena *arena, const char *name);

/// `text` with each part replaced by the string that follows it; NULL ends the list.
const char *text_edited(Arena *arena, const char *text, const char *const *edits);
#define EDITED(arena, text, ...) text_edited(arena, text, (const char *[]){__VA_ARGS__, NULL})

/// Lowered and printed, but not compiled.
const Outcome *expect_lowered(Arena *arena, Experiment experiment);
/// It agrees with the reference, and neither the compiler nor the emulator has a warning.
const Outcome *expect_right(Arena *arena, Experiment experiment);
/// The postprocessor `by` rejects it, for a reason that contains `part`.
void expect_rejected(Arena *arena, Experiment experiment, const char *by, const char *part);

#endif
