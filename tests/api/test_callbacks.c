// A caller's own postprocessors and runner.
#include "tests/api/fixture.h"

static Handles open_affine(void) {
    return handles_open((tune_problem_options){.source = affine_source, .target = "h100"});
}

static int64_t threads_of(tune_kernel *kernel) {
    const tune_description *described;
    assert_tune(tune_kernel_describe(&described, kernel, NULL));
    return described->calls[0]->threads;
}

static int64_t threads_of_schedule(const Handles *h, const char *schedule) {
    tune_kernel *kernel;
    assert_tune(tune_kernel_open(&kernel, h->context, h->problem, schedule));
    int64_t threads = threads_of(kernel);
    tune_kernel_close(kernel);
    return threads;
}

static const char *ban_threads(void *banned, tune_kernel *kernel) {
    return threads_of(kernel) == *(int64_t *)banned ? "that block is banned" : NULL;
}

static void test_a_postprocessor_judges_candidates_records_and_kernels(void **state) {
    Handles h = open_affine();
    int64_t banned = 128;
    tune_postproc postproc = TUNE_POSTPROC_INIT;
    assert_refused(tune_context_add_postproc(h.context, &postproc), TUNE_ERR_ARGUMENT, "a name");
    postproc = (tune_postproc){sizeof postproc, "ban", .verify = ban_threads, .user = &banned};
    assert_tune(tune_context_add_postproc(h.context, &postproc));
    const tune_summary *summary;
    assert_tune(search_for(&summary, &h, 100));
    assert_string_equal(summary->rejected->name, "ban");
    assert_string_equal(summary->rejected->example, "that block is banned");
    assert_int_equal(summary->rejected->count, 3); // With 1, 2 and 4 passes.

    const char *winner = arena_strdup(*state, summary->best->schedule);
    banned = threads_of_schedule(&h, winner);
    assert_refused(tune_kernel_open(&h.kernel, h.context, h.problem, winner), TUNE_ERR_REJECTED,
                   "by ban: that block is banned");
    const tune_record *record;
    assert_tune(tune_best(&record, h.context, h.problem));
    assert_int_not_equal(threads_of_schedule(&h, record->schedule), banned);
    assert_tune(tune_pick(&record, h.context, h.problem));
    assert_int_not_equal(threads_of_schedule(&h, record->schedule), banned);

    banned = 0;
    assert_tune(tune_best(&record, h.context, h.problem));
    assert_string_equal(record->schedule, winner);
    handles_close(&h);
}

static const char *append(void *primitive, tune_schedule *schedule) {
    return tune_schedule_apply(schedule, "%s", (char *)primitive) ? tune_last_error() : NULL;
}

static void test_a_postprocessor_applies_primitives(void **state) {
    (void)state;
    Handles h = handles_open(
        (tune_problem_options){.workload = "matmul_bf16", .shape = "512x512x64", .target = "a100"});
    tune_postproc postproc = {sizeof postproc, "persist", append, .user = "persist(tile)"};
    assert_tune(tune_context_add_postproc(h.context, &postproc));
    assert_tune(tune_kernel_open(&h.kernel, h.context, h.problem, NULL));
    const tune_description *described;
    assert_tune(tune_kernel_describe(&described, h.kernel, NULL));
    assert_true(described->calls[0]->persistent);

    postproc = (tune_postproc){sizeof postproc, "typo", append, .user = "unroll(nothing)"};
    assert_tune(tune_context_add_postproc(h.context, &postproc));
    assert_refused(tune_pick(&(const tune_record *){NULL}, h.context, h.problem),
                   TUNE_ERR_NOT_FOUND, "by typo: schedule:1:8: unroll: there is no loop");
    handles_close(&h);
}

// A device on which the widest block is fastest, but gives wrong results.
static tune_status time_by_threads(void *unused, tune_kernel *kernel, double *time_us) {
    (void)unused;
    const tune_image *image;
    assert_tune(tune_kernel_compile(&image, kernel));
    assert_memory_equal(image->binary, "\177ELF", 4);
    *time_us = 1000 - (double)threads_of(kernel);
    return TUNE_OK;
}

static tune_status fail_the_widest(void *unused, tune_kernel *kernel) {
    (void)unused;
    return threads_of(kernel) == 256 ? TUNE_ERR_WRONG_RESULT : TUNE_OK;
}

static void test_a_runner_checks_and_times_every_trial(void **state) {
    (void)state;
    Handles h = handles_open(
        (tune_problem_options){.source = affine_source, .shape = "1024", .target = "h100"});
    tune_runner runner = {sizeof runner, "my board", time_by_threads, fail_the_widest};
    assert_tune(tune_context_set_runner(h.context, &runner));
    const tune_summary *summary;
    assert_tune(search_for(&summary, &h, 100));
    assert_string_equal(summary->device, "my board");
    assert_string_equal(summary->failed->name, "wrong_result");
    assert_true(summary->best->measured);
    assert_float_equal(summary->best->time_us, 1000 - 128, 1e-6);
    assert_string_equal(summary->best->timing, "the caller's runner");
    assert_null(summary->best->driver_version);
    assert_int_equal(threads_of_schedule(&h, summary->best->schedule), 128);
    handles_close(&h);
}

static tune_status give_time(void *given_us, tune_kernel *kernel, double *time_us) {
    (void)kernel;
    *time_us = *(double *)given_us;
    return TUNE_OK;
}

static void test_a_runner_that_only_times_has_its_kernels_checked(void **state) {
    (void)state;
    Handles h = open_affine();
    double time_us = 0;
    tune_runner runner = {sizeof runner, "my board", give_time, .user = &time_us};
    assert_tune(tune_context_set_runner(h.context, &runner));
    const tune_summary *summary;
    assert_refused(search_for(&summary, &h, 1), TUNE_ERR_ARGUMENT, "above 0");
    time_us = 7;
    assert_tune(search_for(&summary, &h, 1));
    assert_true(summary->best->measured);
    assert_string_equal(summary->best->checked_on, "emulator");
    handles_close(&h);
}

int main(void) {
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    const struct CMUnitTest tests[] = {
        ARENA_TEST(test_a_postprocessor_judges_candidates_records_and_kernels),
        ARENA_TEST(test_a_postprocessor_applies_primitives),
        ARENA_TEST(test_a_runner_checks_and_times_every_trial),
        ARENA_TEST(test_a_runner_that_only_times_has_its_kernels_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
