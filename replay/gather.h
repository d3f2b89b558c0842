// Takes in records from files that may be anyone's.
#ifndef TUNE_REPLAY_GATHER_H
#define TUNE_REPLAY_GATHER_H

#include "db/transfer.h"

/// Merges a log, or another database, into `into`: all of it, or nothing. Each record must have a
/// workload that parses, a shape that it allows, a known target and a schedule in the language; an
/// error names the file, the line and the step. "-" is standard input. With `best_only`, a
/// database's other records are not looked at.
tune_status gather_file(Database *into, const char *path, bool best_only);

#endif
