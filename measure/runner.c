// The runner that hands its work to a worker process.
#include "measure/runner.h"

#include "base/locate.h"
#include "measure/driver.h"
#include "measure/process.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    Runner runner; // First, so that a pointer to it is one to this.
    Arena *arena;
    Arena *scratch; // Of one request.
    WorkerSetup setup;
    Process process;
} WorkerRunner;

static tune_status start_worker(DeviceInfo *device, WorkerRunner *self) {
    const char *program = locate_file(self->scratch, WORKER_PROGRAM, TUNE_BUILD_DIR);
    if (!program)
        return error_set(TUNE_ERR_UNAVAILABLE,
                         "'" WORKER_PROGRAM "' is neither beside this program nor in %s",
                         TUNE_BUILD_DIR);
    TRY(process_start(&self->process, program));
    Channel *channel = &self->process.channel;
    channel_send(channel, &self->setup, sizeof self->setup);
    channel_send_text(channel, driver_emulator_path(self->scratch));
    Reply reply;
    tune_status status = process_await_reply(&reply, &self->process);
    channel_receive(channel, device, sizeof *device);
    if (status == TUNE_OK)
        return TUNE_OK;
    process_stop(&self->process);
    return status == TUNE_ERR_DEVICE
               ? error_set(TUNE_ERR_UNAVAILABLE, "'%s' did not start: %s", program, error_message())
               : status;
}

static tune_status replace_worker(WorkerRunner *self) {
    DeviceInfo device;
    TRY(start_worker(&device, self));
    if (device.emulated == self->runner.device.emulated &&
        strcmp(device.name, self->runner.device.name) == 0)
        return TUNE_OK;
    process_stop(&self->process);
    return error_set(TUNE_ERR_UNAVAILABLE, "the %s is no longer available. %s",
                     self->runner.device.name, device.why_emulated);
}

static tune_status send_request(WorkerRunner *self, Request request,
                                const Executable *const *executables) {
    if (!self->process.pid)
        TRY(replace_worker(self));
    Channel *channel = &self->process.channel;
    channel_send(channel, &request, sizeof request);
    protocol_send_problem(channel, self->scratch, executables[0]->problem);
    for (int i = 0; i < request.executable_count; i++)
        protocol_send_executable(channel, executables[i]);
    return TUNE_OK;
}

// For after the reply and whatever follows it have been read.
static tune_status end_request(WorkerRunner *self, const Reply *reply, tune_status status) {
    if (status == TUNE_OK && self->process.channel.failed)
        return process_explain_end(&self->process);
    if (reply->worker_is_spent || self->process.channel.failed)
        process_stop(&self->process);
    return status;
}

static WorkerRunner *begin_call(Runner *runner) {
    WorkerRunner *self = (WorkerRunner *)runner;
    arena_reset(self->scratch);
    return self;
}

static tune_status check(Runner *runner, CheckReport *out, const Executable *executable,
                         const CheckOptions *options) {
    WorkerRunner *self = begin_call(runner);
    *out = (CheckReport){0};
    const CheckOptions *given = options ? options : &(CheckOptions){0};
    bool for_emulator = runner->device.emulated && self->setup.device != DEVICE_REHEARSAL;
    CheckPlan plan;
    TRY(plan_check(&plan, self->scratch, executable, given, for_emulator));
    Request request = {REQUEST_CHECK, .executable_count = given->plain && !for_emulator ? 2 : 1};
    TRY(send_request(self, request, (const Executable *[]){executable, given->plain}));
    protocol_send_plan(&self->process.channel, &plan);
    Reply reply;
    tune_status status = process_await_reply(&reply, &self->process);
    channel_receive(&self->process.channel, out, sizeof *out);
    return end_request(self, &reply, status);
}

static tune_status run(Runner *runner, const Executable *executable, const HostTensor *tensors) {
    WorkerRunner *self = begin_call(runner);
    int count = executable->problem->parameters.count;
    for (int i = 0; i < count; i++)
        if (tensors[i].bytes != (size_t)executable->tensors[i].bytes)
            return error_set(TUNE_ERR_ARGUMENT, "'%s' takes %lld bytes, not %zu",
                             executable->tensors[i].name, (long long)executable->tensors[i].bytes,
                             tensors[i].bytes);
    TRY(send_request(self, (Request){REQUEST_RUN, .executable_count = 1, .tensor_count = count},
                     &executable));
    for (int i = 0; i < count; i++)
        channel_send(&self->process.channel, tensors[i].data, tensors[i].bytes);
    Reply reply;
    tune_status status = process_await_reply(&reply, &self->process);
    for (int i = 0; i < count && status == TUNE_OK; i++)
        if (executable->tensors[i].role == ROLE_OUTPUT)
            channel_receive(&self->process.channel, tensors[i].data, tensors[i].bytes);
    return end_request(self, &reply, status);
}

static tune_status time_executables(Runner *runner, Reading *out, const TimingRequest *timing) {
    assert(timing->count > 0 && timing->rounds > 0);
    WorkerRunner *self = begin_call(runner);
    Request request = {.kind = REQUEST_TIME,
                       .executable_count = timing->count,
                       .with_library = timing->with_library,
                       .warm_cache = timing->warm_cache,
                       .rounds = timing->rounds,
                       .span_us = timing->span_us};
    TRY(send_request(self, request, timing->executables));
    Reply reply;
    tune_status status = process_await_reply(&reply, &self->process);
    int count = timing->rounds * (timing->count + timing->with_library);
    if (status == TUNE_OK)
        channel_receive(&self->process.channel, out, sizeof *out * (size_t)count);
    return end_request(self, &reply, status);
}

static void close_runner(Runner *runner) {
    WorkerRunner *self = (WorkerRunner *)runner;
    process_stop(&self->process);
    arena_free(self->scratch);
    arena_free(self->arena);
}

static tune_status find_device(WorkerRunner *self, const Target *target) {
    if (target) {
        self->runner.target = *target;
        self->setup.sm = target->sm;
        snprintf(self->setup.gpu, sizeof self->setup.gpu, "%s", target->gpu);
    }
    DeviceInfo *device = &self->runner.device;
    TRY(start_worker(device, self));
    if (target)
        return TUNE_OK;
    return target_for_device(&self->runner.target, device->name, device->major, device->minor,
                             device->sm_count);
}

tune_status runner_open(Runner **out, const RunnerOptions *options) {
    Arena *arena = arena_new();
    WorkerRunner *self = ARENA_ARRAY(arena, WorkerRunner, 1);
    *self = (WorkerRunner){
        .runner = {.check = check, .run = run, .time = time_executables, .close = close_runner},
        .arena = arena,
        .scratch = arena_new(),
        .setup = {.device = options->device, .timeout_ms = options->timeout_ms},
        .process = {.cancelled = options->cancelled, .context = options->context},
    };
    tune_status status = find_device(self, options->target);
    *out = status == TUNE_OK ? &self->runner : NULL;
    if (status != TUNE_OK)
        close_runner(&self->runner);
    return status;
}
