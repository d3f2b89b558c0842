// The worker as its parent sees it: a child process, and a deadline on its answers.
#ifndef TUNE_MEASURE_PROCESS_H
#define TUNE_MEASURE_PROCESS_H

#include "measure/protocol.h"

#include <sys/types.h>

typedef struct {
    pid_t pid; // 0 while there is none.
    Channel channel;
    bool (*cancelled)(void *context);
    void *context;
} Process;

tune_status process_start(Process *process, const char *program);
/// Kills it and waits until it is gone, and its kernels with it.
void process_stop(Process *process);

/// Follows the worker's notices until it replies, and returns the reply's status. If it misses a
/// deadline, dies or is cancelled, it is stopped, which fails the channel.
tune_status process_await_reply(Reply *out, Process *process);
/// For a worker whose channel has failed: says how it ended, as TUNE_ERR_DEVICE.
tune_status process_explain_end(Process *process);

#endif
