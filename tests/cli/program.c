#include "tests/cli/program.h"

#include <sys/wait.h>
#include <unistd.h>

pid_t program_start(Arena *arena, const char *arguments) {
    const char *command = arena_printf(
        arena, "CUDA_VISIBLE_DEVICES= exec '" BUILD_DIR "/tune' >out 2>err %s", arguments);
    pid_t program = fork();
    if (program == 0) {
        execl("/bin/sh", "sh", "-c", command, (char *)NULL);
        _exit(127);
    }
    return program;
}

Printed program_finish(Arena *arena, pid_t program, int status) {
    int ending = -1;
    waitpid(program, &ending, 0);
    Printed printed = {scratch_read(arena, "out").data, scratch_read(arena, "err").data};
    // A sanitizer's exit status is also one of the program's own.
    if (!WIFEXITED(ending) || WEXITSTATUS(ending) != status || strstr(printed.err, "Sanitizer"))
        FAIL("wait status %#x in place of exit status %d: %s", (unsigned)ending, status,
             printed.err);
    return printed;
}

Printed program_run(Arena *arena, int status, const char *arguments) {
    return program_finish(arena, program_start(arena, arguments), status);
}

const char *printed_member(Arena *arena, Printed printed, const char *path) {
    json_t *root = json_loads(printed.out, JSON_REJECT_DUPLICATES, NULL), *member = root;
    for (const char *rest = path; *rest;) {
        size_t length = strcspn(rest, ".");
        member = json_object_getn(member, rest, length);
        rest += length + (rest[length] == '.');
    }
    if (!member)
        FAIL("no '%s' in: %s", path, printed.out);
    char *dumped = json_dumps(member, JSON_COMPACT | JSON_ENCODE_ANY);
    const char *text =
        arena_strdup(arena, json_is_string(member) ? json_string_value(member) : dumped);
    free(dumped);
    json_decref(root);
    return text;
}

double printed_number(Arena *arena, Printed printed, const char *path) {
    char *end;
    double number = strtod(printed_member(arena, printed, path), &end);
    assert_string_equal(end, "");
    return number;
}
