// Merges records from elsewhere, to a result that does not depend on their order.
#include "db/rows.h"
#include "db/transfer.h"

#define STANDING(row)                                                                              \
    "(" row ".failure NOT NULL, " row ".checked_on NOT NULL, " row ".recorded_at, "                \
    "-coalesce(" row ".time_us, 0))"

static const char merge_trial[] =
    UPSERT_TRIAL(":problem_id") "WHERE " STANDING("excluded") " > " STANDING("trials");

// Times compare only within one comparison, whose records were all stored at one moment.
static const char keep_latest_comparisons[] =
    "UPDATE trials SET confirmed = 0 FROM "
    "(SELECT problem_id, source, device, max(recorded_at) AS recorded_at FROM trials "
    " WHERE confirmed AND checked_on NOT NULL AND failure IS NULL "
    " GROUP BY problem_id, source, device) AS latest "
    "WHERE (trials.problem_id, trials.source, trials.device) = "
    "(latest.problem_id, latest.source, latest.device) AND trials.confirmed = 1 "
    "AND checked_on NOT NULL AND failure IS NULL AND trials.recorded_at < latest.recorded_at";

struct Merge {
    Arena *arena;
    Database *db;
    sqlite3_stmt *upsert;
    Arena *key_arena;
    RecordKey key; // That of the upsert's :problem_id.
    bool adds_confirmed;
    MergeCounts counts;
};

tune_status merge_begin(Merge **out, Database *db) {
    *out = NULL;
    TRY(sql_execute(db, "BEGIN IMMEDIATE"));
    sqlite3_stmt *upsert;
    tune_status status = sql_prepare(&upsert, db, merge_trial);
    if (status != TUNE_OK)
        return sql_finish(db, status);
    Arena *arena = arena_new();
    *out = ARENA_NEW(arena, Merge, arena, db, upsert, arena_new());
    return TUNE_OK;
}

static tune_status turn_to_key(Merge *merge, const RecordKey *key) {
    TRY(add_key(merge->db, key));
    sqlite3_stmt *query;
    TRY(prepare_for_key(&query, merge->db, "SELECT " PROBLEM_ID, key));
    tune_status status = TUNE_OK;
    if (next_row(&status, merge->db, query))
        bind_integer(merge->upsert, ":problem_id", sqlite3_column_int64(query, 0));
    sqlite3_finalize(query);
    arena_reset(merge->key_arena);
    merge->key = key_copy(merge->key_arena, key);
    return status;
}

tune_status merge_add(void *context, const RecordKey *key, const Record *record) {
    Merge *merge = context;
    sqlite3 *sqlite = merge->db->sqlite;
    if (!merge->key.definition || !key_equal(&merge->key, key))
        TRY(turn_to_key(merge, key));
    bind_record(merge->upsert, record);
    sqlite3_set_last_insert_rowid(sqlite, 0);
    tune_status status =
        sqlite3_step(merge->upsert) == SQLITE_DONE ? TUNE_OK : sql_error(merge->db);
    sqlite3_reset(merge->upsert);
    bool added = sqlite3_last_insert_rowid(sqlite) != 0, changed = sqlite3_changes(sqlite) != 0;
    merge->counts.offered++;
    merge->counts.added += added;
    merge->counts.replaced += changed && !added;
    merge->adds_confirmed |= changed && record->confirmed;
    return status;
}

tune_status merge_finish(MergeCounts *counts, Merge *merge, tune_status status) {
    Database *db = merge->db;
    if (status == TUNE_OK && merge->adds_confirmed)
        status = sql_execute(db, keep_latest_comparisons);
    if (counts)
        *counts = merge->counts;
    sqlite3_finalize(merge->upsert);
    arena_free(merge->key_arena);
    arena_free(merge->arena);
    return sql_finish(db, status);
}
