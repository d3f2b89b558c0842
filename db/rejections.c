#include "db/rejections.h"

#include "db/rows.h"

static const char create_table[] = "CREATE TABLE IF NOT EXISTS rejections (\n"
                                   "  problem_id INTEGER NOT NULL REFERENCES problems,\n"
                                   "  name TEXT NOT NULL,\n"
                                   "  count INTEGER NOT NULL,\n"
                                   "  example TEXT NOT NULL,\n"
                                   "  PRIMARY KEY (problem_id, name))";

static const char add_reason[] =
    "INSERT INTO rejections VALUES (" PROBLEM_ID ", :name, :count, :example) "
    "ON CONFLICT (problem_id, name) DO UPDATE SET count = count + excluded.count";

// In reverse, since the list is built from its end.
static const char select_reasons[] =
    "SELECT name, count, example FROM rejections WHERE problem_id = " PROBLEM_ID
    " AND name NOT NULL AND example NOT NULL ORDER BY count, name DESC";

static tune_status add_reasons(const Database *db, const RecordKey *key, const tune_reason *list) {
    TRY(sql_execute(db, create_table));
    TRY(add_key(db, key));
    sqlite3_stmt *statement;
    TRY(prepare_for_key(&statement, db, add_reason, key));
    tune_status status = TUNE_OK;
    for (; list && status == TUNE_OK; list = list->next) {
        bind_text(statement, ":name", list->name);
        bind_integer(statement, ":count", list->count);
        bind_text(statement, ":example", list->example);
        next_row(&status, db, statement);
        sqlite3_reset(statement);
    }
    sqlite3_finalize(statement);
    return status;
}

tune_status db_add_rejections(Database *db, const RecordKey *key, const tune_reason *list) {
    if (!list)
        return TUNE_OK;
    TRY(sql_execute(db, "BEGIN IMMEDIATE"));
    return sql_finish(db, add_reasons(db, key, list));
}

tune_status db_rejections(const tune_reason **out, Arena *arena, Database *db,
                          const RecordKey *key) {
    *out = NULL;
    bool exists;
    TRY(sql_has_table(&exists, db, "rejections"));
    if (!exists)
        return TUNE_OK;
    sqlite3_stmt *query;
    TRY(prepare_for_key(&query, db, select_reasons, key));
    tune_status status = TUNE_OK;
    while (next_row(&status, db, query))
        *out =
            ARENA_NEW(arena, tune_reason, *out, arena_strdup(arena, column_text(query, 0)),
                      sqlite3_column_int64(query, 1), arena_strdup(arena, column_text(query, 2)));
    sqlite3_finalize(query);
    return status;
}
