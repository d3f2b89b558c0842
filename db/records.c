// Stores and looks up records. Every value reaches SQLite as a named parameter.
#include "db/sql.h"

#define KEY_MATCHES                                                                                \
    "definition = :definition AND shape = :shape AND dynamic = :dynamic AND target = :target"
#define PROBLEM_ID                                                                                 \
    "(SELECT problems.id FROM problems JOIN workloads ON workloads.id = workload_id "              \
    "WHERE " KEY_MATCHES ")"
// In the order that read_record expects.
#define RECORD_COLUMNS                                                                             \
    "source, device, schedule, answers, time_us, estimate_us, timing, confirmed, checked_on, "     \
    "failure, reason, registers, shared_bytes, tune_version, compiler_version, driver_version, "   \
    "recorded_at"

static const char add_workload[] =
    "INSERT OR IGNORE INTO workloads (definition) VALUES (:definition)";

static const char add_problem[] =
    "INSERT OR IGNORE INTO problems (workload_id, shape, dynamic, target, workload, flops, bytes) "
    "SELECT id, :shape, :dynamic, :target, :workload, :flops, :bytes FROM workloads "
    "WHERE definition = :definition";

static const char withdraw_confirmations[] =
    "UPDATE trials SET confirmed = 0 WHERE problem_id = " PROBLEM_ID
    " AND source = :source AND confirmed = 1 AND device = :device "
    "AND checked_on NOT NULL AND failure IS NULL";

static const char add_trial[] =
    "INSERT INTO trials (problem_id, schedule_hash, " RECORD_COLUMNS ") VALUES (" PROBLEM_ID
    ", :schedule_hash, :source, :device, :schedule, :answers, nullif(:time_us, 0), "
    "nullif(:estimate_us, 0), :timing, :confirmed, :checked_on, :failure, :reason, "
    "nullif(:registers, 0), iif(:registers, :shared_bytes, NULL), :tune_version, "
    ":compiler_version, :driver_version, strftime('%Y-%m-%dT%H:%M:%SZ')) "
    "ON CONFLICT (problem_id, schedule_hash, source, device) DO UPDATE SET "
    "(time_us, estimate_us, timing, confirmed, checked_on, failure, reason, registers, "
    "shared_bytes, tune_version, compiler_version, driver_version, recorded_at) = "
    "(excluded.time_us, excluded.estimate_us, excluded.timing, excluded.confirmed, "
    "excluded.checked_on, excluded.failure, excluded.reason, excluded.registers, "
    "excluded.shared_bytes, excluded.tune_version, excluded.compiler_version, "
    "excluded.driver_version, excluded.recorded_at) "
    "WHERE failure IS NULL AND coalesce(excluded.checked_on, excluded.failure) NOT NULL";

// 'measured' sorts after 'estimated'. The order is that of the index `ranking`.
static const char select_best[] =
    "SELECT " RECORD_COLUMNS " FROM trials AS best WHERE problem_id = " PROBLEM_ID
    " AND checked_on NOT NULL AND failure IS NULL AND iif(source = 'measured', "
    "  :device IS NULL OR device = :device, "
    "  NOT EXISTS (SELECT 1 FROM trials WHERE problem_id = best.problem_id "
    "              AND schedule_hash = best.schedule_hash AND failure NOT NULL)) "
    "ORDER BY source DESC, confirmed DESC, time_us, id LIMIT 1";

static const char select_leaders[] =
    "SELECT " RECORD_COLUMNS " FROM trials WHERE problem_id = " PROBLEM_ID
    " AND source = :source AND device = :device AND failure IS NULL "
    "ORDER BY time_us, id LIMIT :limit";

static const char select_records[] =
    "SELECT " RECORD_COLUMNS " FROM trials WHERE id IN (SELECT id FROM trials "
    "WHERE problem_id = " PROBLEM_ID " AND source = :source AND device = :device) ORDER BY id";

static const char select_keys[] =
    "SELECT definition, shape, nullif(dynamic, ''), target, workload, flops, bytes, "
    "(SELECT count(*) FROM trials WHERE problem_id = problems.id) "
    "FROM problems JOIN workloads ON workloads.id = workload_id "
    "ORDER BY workload, flops, shape, target, problems.id";

// FNV-1a. It is part of the format, unlike the hashes of base/.
static int64_t schedule_hash(const char *schedule) {
    uint64_t hash = 0xCBF29CE484222325U;
    for (; *schedule; schedule++)
        hash = (hash ^ (unsigned char)*schedule) * 0x100000001B3U;
    return (int64_t)hash;
}

// A statement takes only the parameters that it names: binding to index 0 does nothing.
static void bind_text(sqlite3_stmt *statement, const char *name, const char *value) {
    sqlite3_bind_text(statement, sqlite3_bind_parameter_index(statement, name), value, -1,
                      SQLITE_STATIC);
}

static void bind_real(sqlite3_stmt *statement, const char *name, double value) {
    sqlite3_bind_double(statement, sqlite3_bind_parameter_index(statement, name), value);
}

static void bind_integer(sqlite3_stmt *statement, const char *name, int64_t value) {
    sqlite3_bind_int64(statement, sqlite3_bind_parameter_index(statement, name), value);
}

static void bind_record(sqlite3_stmt *statement, const Record *record) {
    bind_text(statement, ":source", record->source);
    bind_text(statement, ":device", record->device);
    bind_text(statement, ":schedule", record->schedule);
    bind_integer(statement, ":schedule_hash", schedule_hash(record->schedule));
    bind_text(statement, ":answers", record->answers);
    bind_real(statement, ":time_us", record->time_us);
    bind_real(statement, ":estimate_us", record->estimate_us);
    bind_text(statement, ":timing", record->timing);
    bind_integer(statement, ":confirmed", record->confirmed);
    bind_text(statement, ":checked_on", record->checked_on);
    bind_text(statement, ":failure", record->failure);
    bind_text(statement, ":reason", record->reason);
    bind_integer(statement, ":registers", record->registers);
    bind_integer(statement, ":shared_bytes", record->shared_bytes);
    bind_text(statement, ":tune_version", record->tune_version);
    bind_text(statement, ":compiler_version", record->compiler_version);
    bind_text(statement, ":driver_version", record->driver_version);
}

static tune_status prepare_for_key(sqlite3_stmt **out, const Database *db, const char *sql,
                                   const RecordKey *key) {
    TRY(sql_prepare(out, db, sql));
    bind_text(*out, ":definition", key->definition);
    bind_text(*out, ":shape", key->shape);
    bind_text(*out, ":dynamic", key->dynamic ? key->dynamic : "");
    bind_text(*out, ":target", key->target);
    bind_text(*out, ":workload", key->workload);
    bind_real(*out, ":flops", key->flops);
    bind_real(*out, ":bytes", key->bytes);
    return TUNE_OK;
}

static tune_status run_for_each(const Database *db, const char *sql, const RecordKey *key,
                                const Record *records, int count) {
    sqlite3_stmt *statement;
    TRY(prepare_for_key(&statement, db, sql, key));
    tune_status status = TUNE_OK;
    for (int i = 0; i < count && status == TUNE_OK; i++) {
        bind_record(statement, &records[i]);
        if (sqlite3_step(statement) != SQLITE_DONE)
            status = sql_error(db);
        sqlite3_reset(statement);
    }
    sqlite3_finalize(statement);
    return status;
}

static tune_status store(const Database *db, const RecordKey *key, const Record *records,
                         int count) {
    TRY(run_for_each(db, add_workload, key, records, 1));
    TRY(run_for_each(db, add_problem, key, records, 1));
    if (records[0].confirmed)
        TRY(run_for_each(db, withdraw_confirmations, key, records, 1));
    return run_for_each(db, add_trial, key, records, count);
}

tune_status db_store(Database *db, const RecordKey *key, const Record *records, int count) {
    if (count == 0)
        return TUNE_OK;
    TRY(sql_execute(db, "BEGIN IMMEDIATE"));
    return sql_finish(db, store(db, key, records, count));
}

static const char *column_text(sqlite3_stmt *row, int column) {
    return (const char *)sqlite3_column_text(row, column);
}

static Record read_record(sqlite3_stmt *row) {
    return (Record){
        .source = column_text(row, 0),
        .device = column_text(row, 1),
        .schedule = column_text(row, 2),
        .answers = column_text(row, 3),
        .time_us = sqlite3_column_double(row, 4),
        .estimate_us = sqlite3_column_double(row, 5),
        .timing = column_text(row, 6),
        .confirmed = sqlite3_column_int(row, 7) != 0,
        .checked_on = column_text(row, 8),
        .failure = column_text(row, 9),
        .reason = column_text(row, 10),
        .registers = sqlite3_column_int64(row, 11),
        .shared_bytes = sqlite3_column_int64(row, 12),
        .tune_version = column_text(row, 13),
        .compiler_version = column_text(row, 14),
        .driver_version = column_text(row, 15),
        .recorded_at = column_text(row, 16),
    };
}

Record record_copy(Arena *arena, const Record *record) {
    Record copy = *record;
    const char **strings[] = {&copy.source,       &copy.device,           &copy.schedule,
                              &copy.answers,      &copy.timing,           &copy.checked_on,
                              &copy.failure,      &copy.reason,           &copy.recorded_at,
                              &copy.tune_version, &copy.compiler_version, &copy.driver_version};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        if (*strings[i])
            *strings[i] = arena_strdup(arena, *strings[i]);
    return copy;
}

// False at the end of the rows, or once `*status` is a failure.
static bool next_row(tune_status *status, const Database *db, sqlite3_stmt *query) {
    if (*status != TUNE_OK)
        return false;
    int result = sqlite3_step(query);
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        *status = sql_error(db);
    return result == SQLITE_ROW;
}

tune_status db_best(Record *out, Arena *arena, Database *db, const RecordKey *key,
                    const char *device) {
    sqlite3_stmt *query;
    TRY(prepare_for_key(&query, db, select_best, key));
    bind_text(query, ":device", device);
    tune_status status = TUNE_OK;
    if (next_row(&status, db, query)) {
        Record row = read_record(query);
        *out = record_copy(arena, &row);
    } else if (status == TUNE_OK) {
        status = error_set(TUNE_ERR_NOT_FOUND, "'%s' has no checked record of %s (%s) for %s",
                           db->path, key->workload, key->shape, key->target);
    }
    sqlite3_finalize(query);
    return status;
}

tune_status db_leaders(Records *out, Arena *arena, Database *db, const RecordKey *key,
                       const char *source, const char *device, int limit) {
    sqlite3_stmt *query;
    TRY(prepare_for_key(&query, db, select_leaders, key));
    bind_text(query, ":source", source);
    bind_text(query, ":device", device);
    bind_integer(query, ":limit", limit);
    *out = (Records){0};
    tune_status status = TUNE_OK;
    while (next_row(&status, db, query)) {
        Record row = read_record(query);
        VEC_PUSH(arena, out, record_copy(arena, &row));
    }
    sqlite3_finalize(query);
    return status;
}

tune_status db_each_record(Database *db, const RecordKey *key, const char *source,
                           const char *device, RecordVisitor visit, void *context) {
    sqlite3_stmt *query;
    TRY(prepare_for_key(&query, db, select_records, key));
    bind_text(query, ":source", source);
    bind_text(query, ":device", device);
    tune_status status = TUNE_OK;
    while (next_row(&status, db, query)) {
        Record record = read_record(query);
        status = visit(context, &record);
    }
    sqlite3_finalize(query);
    return status;
}

tune_status db_each_key(Database *db, KeyVisitor visit, void *context) {
    sqlite3_stmt *query;
    TRY(sql_prepare(&query, db, select_keys));
    tune_status status = TUNE_OK;
    while (next_row(&status, db, query)) {
        RecordKey key = {.definition = column_text(query, 0),
                         .shape = column_text(query, 1),
                         .dynamic = column_text(query, 2),
                         .target = column_text(query, 3),
                         .workload = column_text(query, 4),
                         .flops = sqlite3_column_double(query, 5),
                         .bytes = sqlite3_column_double(query, 6)};
        status = visit(context, &key, sqlite3_column_int64(query, 7));
    }
    sqlite3_finalize(query);
    return status;
}
