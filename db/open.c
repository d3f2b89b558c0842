// Opens a database: makes sure that the file is ours and whole, and gives a new one its schema.
//
// The journal is SQLite's default, which rolls back. With a write-ahead log, a copy of the file
// alone could lack rows, and could not be read in a read-only folder.
#include "db/sql.h"

#include <errno.h>
#include <sys/stat.h>

enum {
    APPLICATION_ID = 0x74756E65, // "tune"
    FORMAT_VERSION = 1,
    LOCK_PATIENCE_MS = 60000,
};

static const char scratch[] = "(temporary)"; // In place of a path; known by its address.

static const char schema[] =
    "CREATE TABLE workloads (\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  definition TEXT NOT NULL UNIQUE);\n"
    "CREATE TABLE problems (\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  workload_id INTEGER NOT NULL REFERENCES workloads,\n"
    "  shape TEXT NOT NULL,\n"
    "  dynamic TEXT NOT NULL,\n"
    "  target TEXT NOT NULL,\n"
    "  workload TEXT NOT NULL,\n"
    "  flops REAL NOT NULL,\n"
    "  bytes REAL NOT NULL);\n"
    "CREATE UNIQUE INDEX problem_key ON problems (workload_id, shape, dynamic, target);\n"
    "CREATE TABLE trials (\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  problem_id INTEGER NOT NULL REFERENCES problems,\n"
    "  source TEXT NOT NULL CHECK (source IN ('estimated', 'measured')),\n"
    "  device TEXT NOT NULL,\n"
    "  schedule_hash INTEGER NOT NULL,\n"
    "  time_us REAL CHECK (time_us > 0),\n"
    "  estimate_us REAL,\n"
    "  timing TEXT,\n"
    "  confirmed INTEGER NOT NULL,\n"
    "  checked_on TEXT,\n"
    "  failure TEXT,\n"
    "  reason TEXT,\n"
    "  registers INTEGER,\n"
    "  shared_bytes INTEGER,\n"
    "  tune_version TEXT,\n"
    "  compiler_version TEXT,\n"
    "  driver_version TEXT,\n"
    "  recorded_at TEXT NOT NULL,\n"
    "  answers TEXT,\n"
    "  schedule TEXT NOT NULL,\n"
    "  CONSTRAINT timed_or_failed CHECK (time_us NOT NULL OR failure NOT NULL),\n"
    "  CONSTRAINT no_time_without_a_check\n"
    "    CHECK (source = 'estimated' OR checked_on NOT NULL OR failure NOT NULL));\n"
    "CREATE UNIQUE INDEX trial_key ON trials (problem_id, schedule_hash, source, device);\n"
    "CREATE INDEX ranking ON trials (problem_id, source DESC, confirmed DESC, time_us)\n"
    "  WHERE checked_on NOT NULL AND failure IS NULL;\n"
    "CREATE VIEW records AS\n"
    "  SELECT workload, definition, shape, dynamic, target, flops, bytes, trials.*\n"
    "  FROM trials JOIN problems ON problems.id = problem_id\n"
    "  JOIN workloads ON workloads.id = workload_id;\n";

// Inside a transaction. `*blank` is for a database that holds nothing yet.
static tune_status check_owner(bool *blank, const Database *db) {
    int64_t objects, application, version;
    TRY(sql_integer(&objects, db, "SELECT count(*) FROM sqlite_master"));
    TRY(sql_integer(&application, db, "PRAGMA application_id"));
    TRY(sql_integer(&version, db, "PRAGMA user_version"));
    *blank = objects == 0 && application == 0 && version == 0;
    if (!*blank && application != APPLICATION_ID)
        return error_set(TUNE_ERR_DATABASE,
                         "'%s' is another program's SQLite database; name another file", db->path);
    if (version > FORMAT_VERSION)
        return error_set(TUNE_ERR_DATABASE,
                         "'%s' has format %lld, and this tune reads up to format %d; use a newer "
                         "tune, or name another file",
                         db->path, (long long)version, FORMAT_VERSION);
    return TUNE_OK;
}

// Inside a transaction. SQLite notices missing pages, but fills a partial one with zeros.
static tune_status check_length(const Database *db) {
    int64_t page_bytes;
    TRY(sql_integer(&page_bytes, db, "PRAGMA page_size"));
    struct stat file;
    if (stat(sqlite3_db_filename(db->sqlite, "main"), &file) == 0 && file.st_size % page_bytes)
        return error_set(TUNE_ERR_DATABASE, "'%s' is cut short; restore it, or name another file",
                         db->path);
    return TUNE_OK;
}

static tune_status inspect(bool *blank, const Database *db) {
    TRY(check_owner(blank, db));
    return check_length(db);
}

// Inside a write transaction, for which another process may have been first in line.
static tune_status create_schema(const Database *db) {
    bool blank;
    TRY(check_owner(&blank, db));
    if (!blank)
        return TUNE_OK;
    return sql_execute(db, arena_printf(db->arena,
                                        "PRAGMA application_id = %d; PRAGMA user_version = %d; %s",
                                        APPLICATION_ID, FORMAT_VERSION, schema));
}

// A reader asks for write access too, to undo what a killed writer left half done. SQLite settles
// for reading where it may not write.
static tune_status connect(Database *db, const char *path, DbAccess access) {
    // With a folder in front, no name is taken for a URI or for ":memory:".
    const char *file = !path ? ":memory:"
                       : path == scratch
                           ? ""
                           : arena_printf(db->arena, *path == '/' ? "%s" : "./%s", path);
    int flags = SQLITE_OPEN_READWRITE | (access == DB_UPDATE ? SQLITE_OPEN_CREATE : 0);
    if (sqlite3_open_v2(file, &db->sqlite, flags, NULL) != SQLITE_OK) {
        errno = sqlite3_system_errno(db->sqlite);
        if (access == DB_READ && errno == ENOENT)
            return error_set(TUNE_ERR_NOT_FOUND, "there is no database '%s'", db->path);
        return error_from_errno("cannot open the database '%s'", db->path);
    }
    sqlite3_busy_timeout(db->sqlite, LOCK_PATIENCE_MS);
    // The file may be a stranger's: its views and triggers get no function with side effects.
    sqlite3_db_config(db->sqlite, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    return TUNE_OK;
}

static tune_status prepare_file(Database *db, const char *path, DbAccess access) {
    TRY(connect(db, path, access));
    bool blank = false;
    TRY(sql_execute(db, "BEGIN"));
    TRY(sql_finish(db, inspect(&blank, db)));
    if (access == DB_READ)
        return blank ? error_set(TUNE_ERR_NOT_FOUND, "the database '%s' is empty", db->path)
                     : TUNE_OK;
    if (sqlite3_db_readonly(db->sqlite, "main"))
        return error_set(TUNE_ERR_IO, "the database '%s' is read-only", db->path);
    if (!blank)
        return TUNE_OK;
    TRY(sql_execute(db, "BEGIN IMMEDIATE"));
    return sql_finish(db, create_schema(db));
}

tune_status db_open(Database **out, const char *path, DbAccess access) {
    Arena *arena = arena_new();
    Database *db = ARENA_NEW(arena, Database, .arena = arena,
                             .path = arena_strdup(arena, path ? path : "(memory)"));
    tune_status status = prepare_file(db, path, access);
    if (status != TUNE_OK) {
        db_close(db);
        db = NULL;
    }
    *out = db;
    return status;
}

tune_status db_open_scratch(Database **out) {
    return db_open(out, scratch, DB_UPDATE);
}

static tune_status copy_pages(Database *copy, const Database *file) {
    copy->path = arena_strdup(copy->arena, file->path);
    sqlite3_backup *backup = sqlite3_backup_init(copy->sqlite, "main", file->sqlite, "main");
    bool whole = backup && sqlite3_backup_step(backup, -1) == SQLITE_DONE;
    return sqlite3_backup_finish(backup) == SQLITE_OK && whole ? TUNE_OK : sql_error(copy);
}

tune_status db_open_snapshot(Database **out, const char *path) {
    Database *file, *copy = NULL;
    tune_status status = db_open(&file, path, DB_READ);
    if (status == TUNE_OK)
        status = db_open_scratch(&copy);
    if (status == TUNE_OK)
        status = copy_pages(copy, file);
    db_close(file);
    if (status != TUNE_OK)
        db_close(copy);
    *out = status == TUNE_OK ? copy : NULL;
    return status;
}

void db_close(Database *db) {
    if (!db)
        return;
    sqlite3_close(db->sqlite);
    arena_free(db->arena);
}
