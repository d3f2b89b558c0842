// Reads a whole database, a key at a time, so that only one key's records are ever sorted.
#include "db/rows.h"
#include "db/transfer.h"

// A shorter shape first puts M=64 before M=128.
static const char select_keys[] =
    "SELECT " KEY_COLUMNS " FROM problems JOIN workloads ON workloads.id = workload_id "
    "ORDER BY workload, definition, length(shape), shape, dynamic, target";

// A search that is continued adds lines at the end of its own.
static const char select_records[] =
    "SELECT " RECORD_COLUMNS " FROM trials WHERE problem_id = " PROBLEM_ID
    " ORDER BY source, device, recorded_at, schedule_hash";

typedef struct {
    Database *db;
    EntryVisitor visit;
    void *context;
} Export;

// Only a file that tune did not write can lack these.
static tune_status visit_whole(const Export *export, const RecordKey *key, const Record *record) {
    if (!key->target || !key->workload || !record->source || !record->device || !record->schedule ||
        !record->recorded_at)
        return error_set(TUNE_ERR_DATABASE, "'%s' is damaged: a record is incomplete",
                         export->db->path);
    return export->visit(export->context, key, record);
}

static tune_status export_all(const Export *export, const RecordKey *key) {
    sqlite3_stmt *query;
    TRY(prepare_for_key(&query, export->db, select_records, key));
    tune_status status = TUNE_OK;
    while (next_row(&status, export->db, query)) {
        Record record = read_record(query);
        status = visit_whole(export, key, &record);
    }
    sqlite3_finalize(query);
    return status;
}

static tune_status export_best(const Export *export, const RecordKey *key) {
    Arena *arena = arena_new();
    Record best;
    tune_status status = db_best(&best, arena, export->db, key, NULL);
    if (status == TUNE_OK)
        status = visit_whole(export, key, &best);
    else if (status == TUNE_ERR_NOT_FOUND)
        status = TUNE_OK;
    arena_free(arena);
    return status;
}

// While the outer query is open, all of them are in one read transaction.
tune_status db_export(Database *db, bool best_only, EntryVisitor visit, void *context) {
    const Export export = {db, visit, context};
    sqlite3_stmt *keys;
    TRY(sql_prepare(&keys, db, select_keys));
    tune_status status = TUNE_OK;
    while (next_row(&status, db, keys)) {
        RecordKey key = read_key(keys);
        status = best_only ? export_best(&export, &key) : export_all(&export, &key);
    }
    sqlite3_finalize(keys);
    return status;
}
