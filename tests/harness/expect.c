#include "tests/harness/expect.h"

#include "codegen/backend.h"

static _Noreturn void fail_experiment(const Experiment *experiment, const char *complaint) {
    FAIL("%s\n%s\nshape %s, target %s\n%s", complaint, experiment->workload,
         experiment->shape ? experiment->shape : "default",
         experiment->target ? experiment->target : "default",
         experiment->schedule ? experiment->schedule : "");
}

const char *example_schedule(Arena *arena, const char *name) {
    return test_read_source(arena, arena_printf(arena, "examples/%s.schedule", name));
}

const char *text_edited(Arena *arena, const char *text, const char *const *edits) {
    for (; edits[0]; edits += 2)
        text = harness_replace(arena, text, edits[0], edits[1]);
    return text;
}

const Outcome *expect_lowered(Arena *arena, Experiment experiment) {
    Outcome *outcome = ARENA_ARRAY(arena, Outcome, 1);
    if (harness_lower(outcome, arena, &experiment, NULL) != TUNE_OK)
        fail_experiment(&experiment, error_message());
    outcome->source = backend_source(arena, &outcome->program, &outcome->target);
    return outcome;
}

const Outcome *expect_right(Arena *arena, Experiment experiment) {
    Outcome *outcome = ARENA_ARRAY(arena, Outcome, 1);
    if (harness_check(outcome, arena, &experiment) != TUNE_OK)
        fail_experiment(&experiment, error_message());
    if (outcome->image.warnings.count > 0)
        fail_experiment(&experiment, outcome->image.warnings.items[0]);
    if (outcome->report.warnings[0])
        fail_experiment(&experiment, outcome->report.warnings);
    assert_true(outcome->report.outputs_compared > 0);
    return outcome;
}

void expect_rejected(Arena *arena, Experiment experiment, const char *by, const char *part) {
    Outcome outcome;
    tune_status status = harness_lower(&outcome, arena, &experiment, NULL);
    if (status == TUNE_ERR_REJECTED && strcmp(outcome.rejected_by, by) == 0 &&
        strstr(error_message(), part))
        return;
    fail_experiment(&experiment, arena_printf(arena, "expected %s: %s\nbut got %s: %s", by, part,
                                              outcome.rejected_by ? outcome.rejected_by : "none",
                                              status == TUNE_OK ? "accepted" : error_message()));
}
