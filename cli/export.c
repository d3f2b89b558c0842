// tune export
#include "cli/output.h"
#include "db/log.h"
#include "db/transfer.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    json_t *records; // With --json.
    int64_t count;
} Export;

static tune_status print_entry(void *context, const RecordKey *key, const Record *record) {
    Export *export = context;
    json_t *line = log_encode(key, record);
    export->count++;
    if (export->records) {
        json_array_append_new(export->records, line);
        return TUNE_OK;
    }
    char *text = json_dumps(line, 0);
    bool printed = text && puts(text) != EOF;
    free(text);
    json_decref(line);
    return printed ? TUNE_OK : error_from_errno("cannot write the log");
}

tune_status command_export(Cli *cli) {
    bool best_only = cli->args.given[OPTION_BEST];
    Database *db;
    TRY(db_open(&db, cli->args.db, DB_READ));
    Export export = {cli->json ? json_array() : NULL};
    if (cli->json)
        json_object_set_new(cli->json, "records", export.records);
    tune_status status = db_export(db, best_only, print_entry, &export);
    db_close(db);
    if (status == TUNE_OK && export.count == 0)
        print_notice(cli, "'%s' has no %srecord.", cli->args.db, best_only ? "checked " : "");
    return status;
}
