#include "measure/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

enum { POLL_MS = 50 };

// Spawned, never forked: a child forked after cuInit cannot use CUDA. In a process group of its
// own, it does not get the terminal's Ctrl-C, which would look like a candidate's failure.
static int spawn(pid_t *pid, const char *program, int socket) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    char *arguments[] = {(char *)program, NULL};
    int failure = posix_spawn(pid, program, &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

tune_status process_start(Process *process, const char *program) {
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0) {
        error_format_errno("cannot make a socket for the worker");
        return TUNE_ERR_UNAVAILABLE;
    }
    pid_t pid;
    int failure = spawn(&pid, program, sockets[1]);
    close(sockets[1]);
    if (failure) {
        close(sockets[0]);
        errno = failure;
        error_format_errno("cannot start '%s'", program);
        return TUNE_ERR_UNAVAILABLE;
    }
    process->pid = pid;
    process->channel = (Channel){.socket = sockets[0]};
    return TUNE_OK;
}

static int kill_and_reap(Process *process) {
    int ending = 0;
    if (!process->pid)
        return ending;
    kill(process->pid, SIGKILL);
    while (waitpid(process->pid, &ending, 0) < 0 && errno == EINTR)
        continue;
    close(process->channel.socket);
    process->pid = 0;
    process->channel = (Channel){.socket = -1, .failed = true};
    return ending;
}

void process_stop(Process *process) {
    kill_and_reap(process);
}

tune_status process_explain_end(Process *process) {
    int ending = kill_and_reap(process);
    if (WIFSIGNALED(ending))
        return error_set(TUNE_ERR_DEVICE, "the worker was ended by signal %d", WTERMSIG(ending));
    return error_set(TUNE_ERR_DEVICE, "the worker exited with status %d", WEXITSTATUS(ending));
}

// Time is counted in polls that came back empty, not read from a clock: a suspended machine or a
// stopped parent must not make a kernel late.
static tune_status await_data(Process *process, const Reply *notice) {
    struct pollfd worker = {.fd = process->channel.socket, .events = POLLIN};
    for (int64_t waited_ms = 0; !notice->deadline_ms || waited_ms < notice->deadline_ms;) {
        if (process->cancelled && process->cancelled(process->context))
            return error_set(TUNE_ERR_INTERRUPTED, "interrupted");
        int ready = poll(&worker, 1, POLL_MS);
        if (ready > 0 || (ready < 0 && errno != EINTR))
            return TUNE_OK;
        waited_ms += ready == 0 ? POLL_MS : 1;
    }
    return error_set(notice->status, "%s", notice->message);
}

tune_status process_await_reply(Reply *out, Process *process) {
    *out = (Reply){.is_notice = true};
    while (out->is_notice && !process->channel.failed) {
        tune_status status = await_data(process, out);
        if (status != TUNE_OK) {
            process_stop(process);
            return status;
        }
        channel_receive(&process->channel, out, sizeof *out);
    }
    if (process->channel.failed)
        return process_explain_end(process);
    return out->status == TUNE_OK ? TUNE_OK : error_set(out->status, "%s", out->message);
}
