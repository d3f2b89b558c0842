// The library in somebody else's process, which it must leave as it found it.
#include "base/text.h"
#include "tests/api/fixture.h"

#include <dirent.h>
#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

enum { LENGTH = 64 };

// What one caller does with handles of its own, and what came of it.
typedef struct {
    const char *db_path;
    void (*progress)(void *user, const tune_progress *progress);
    void *user;
    const void *x, *y;
    CUcontext context;
    char source[4096], error[512];
} Job;

static tune_status tune_and_launch(Job *job, Handles *h, tune_launcher **launcher) {
    tune_problem_options what = TUNE_PROBLEM_INIT;
    what.source = affine_source;
    what.shape = "64";
    TRY(tune_problem_open(&h->problem, &what));
    tune_context_options where = TUNE_CONTEXT_INIT;
    where.db_path = job->db_path;
    TRY(tune_context_open(&h->context, &where));
    tune_search_options how = TUNE_SEARCH_INIT;
    how.progress = job->progress;
    how.user = job->user;
    TRY(tune_search(&(const tune_summary *){NULL}, h->context, h->problem, &how));
    TRY(tune_kernel_open(&h->kernel, h->context, h->problem, NULL));
    snprintf(job->source, sizeof job->source, "%s", tune_kernel_source(h->kernel));
    TRY(tune_launcher_open(launcher, h->kernel));
    tune_launch_options launch = TUNE_LAUNCH_INIT;
    launch.arguments = (const void *[]){job->x, &(float){0.25F}, job->y};
    launch.argument_count = 3;
    return tune_launch(*launcher, &launch);
}

// Asserts nothing, since cmocka cannot fail on another thread.
static void *run_job(void *context) {
    Job *job = context;
    Handles handles = {0};
    tune_launcher *launcher = NULL;
    cuCtxSetCurrent(job->context);
    if (tune_and_launch(job, &handles, &launcher) != TUNE_OK)
        snprintf(job->error, sizeof job->error, "%s", tune_last_error());
    tune_launcher_close(launcher);
    handles_close(&handles);
    return NULL;
}

static Job job_new(const char *db_path) {
    float x[LENGTH];
    for (int i = 0; i < LENGTH; i++)
        x[i] = (float)i;
    Job job = {db_path, .x = upload(x, sizeof x), .y = upload(x, sizeof x)};
    assert_cuda(cuCtxGetCurrent(&job.context));
    return job;
}

static void assert_done(const Job *job) {
    assert_string_equal(job->error, "");
    float y[LENGTH];
    download(y, job->y, sizeof y);
    release(job->x);
    for (int i = 0; i < LENGTH; i++)
        assert_true(4 * y[i] == (float)(2 * i + 1));
}

static void on_signal(int signal_number) {
    (void)signal_number;
}

static const char *describe_host(Arena *arena) {
    Text text = {.arena = arena};
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number <= SIGSYS; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        text_printf(&text, "%d: %jx %x %d\n", number, (uintmax_t)(uintptr_t)action.sa_handler,
                    (unsigned)action.sa_flags, sigismember(&blocked, number));
    }
    CUcontext context;
    cuCtxGetCurrent(&context);
    text_printf(&text, "%p %s %.1f", (void *)context, setlocale(LC_ALL, NULL), 0.5);
    return text_string(&text);
}

typedef struct {
    Arena *arena;
    const char *before, *changed;
    int looks;
} Watch;

static void watch_host(void *user, const tune_progress *progress) {
    (void)progress;
    Watch *watch = user;
    const char *now = describe_host(watch->arena);
    watch->looks++;
    if (strcmp(now, watch->before) != 0)
        watch->changed = now;
}

static int count_entries(const char *path) {
    DIR *folder = opendir(path);
    if (!folder)
        FAIL("cannot read %s", path);
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void test_signals_context_and_locale_stay_the_callers(void **state) {
    Job plain = job_new(NULL);
    int files = count_entries("/proc/self/fd");
    run_job(&plain);
    assert_done(&plain);
    assert_true(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);

    setenv("LOCPATH", LOCALES_DIR, 1);
    assert_non_null(setlocale(LC_NUMERIC, "comma"));
    setenv("LC_NUMERIC", "comma", 1); // For the worker.
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_signal}, NULL);
    signal(SIGCHLD, SIG_IGN);
    Watch watch = {*state, describe_host(*state)};
    assert_contains(watch.before, " 0,5");
    Job job = job_new("comma.db");
    job.progress = watch_host;
    job.user = &watch;
    run_job(&job);
    assert_done(&job);
    assert_string_equal(job.source, plain.source);
    assert_true(watch.looks > 0 && !watch.changed);
    assert_string_equal(describe_host(*state), watch.before);
    assert_int_equal(count_entries("/proc/self/fd"), files);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGINT, SIG_DFL);
    setlocale(LC_NUMERIC, "C");
}

static void test_independent_handles_work_side_by_side(void **state) {
    (void)state;
    Job jobs[] = {job_new("shared.db"), job_new("shared.db"), job_new(NULL), job_new(NULL)};
    pthread_t threads[COUNT_OF(jobs)];
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_job, &jobs[i]), 0);
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        assert_done(&jobs[i]);
}

int main(void) {
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_signals_context_and_locale_stay_the_callers),
        SCRATCH_TEST(test_independent_handles_work_side_by_side),
    };
    return cmocka_run_group_tests(tests, device_enter, NULL);
}
