// How often each postprocessor rejected a problem's candidates. These are statistics of searches
// and not records: their table is made on first use, and a log does not carry them.
#ifndef TUNE_DB_REJECTIONS_H
#define TUNE_DB_REJECTIONS_H

#include "db/db.h"

/// Adds the list's counts to the stored ones. The first example of each name is kept.
tune_status db_add_rejections(Database *db, const RecordKey *key, const tune_reason *list);
/// The most frequent first; NULL if there are none.
tune_status db_rejections(const tune_reason **out, Arena *arena, Database *db,
                          const RecordKey *key);

#endif
