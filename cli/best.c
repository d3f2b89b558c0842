// tune best
#include "cli/output.h"

#include <stdio.h>
#include <unistd.h>

tune_status command_best(Cli *cli) {
    const tune_record *record;
    tune_status status = tune_best(&record, cli->context, cli->problem);
    if (status == TUNE_ERR_NOT_FOUND)
        return error_set(
            status, "%s; %sthis searches: %s", error_message(),
            access(cli->args.db, F_OK) == 0 ? "`tune list records` shows what is stored, and " : "",
            format_command(cli, "", ""));
    TRY(status);
    if (cli->json) {
        json_describe_record(cli->json, &cli->problem->key, record);
        return TUNE_OK;
    }
    print_problem(cli);
    print_record(cli, record);
    putchar('\n');
    print_lines(NULL, record->schedule);
    return TUNE_OK;
}
