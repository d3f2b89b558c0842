// Tables as spreadsheets and scripts save them: with a byte order mark or without, any line ends,
// commas, semicolons or tabs, quoted cells, spaces around cells, blank rows, and a title on top.
#ifndef TUNE_BASE_CSV_H
#define TUNE_BASE_CSV_H

#include "base/file.h"
#include "base/text.h"

enum { CSV_MAX_BYTES = 16 << 20, CSV_MAX_CELLS = 1 << 21, CSV_MAX_COLUMNS = 1024 };

typedef struct {
    const char *text; // Without its quotes and the spaces around it.
    int line, column; // Where it begins, from 1.
} CsvCell;

typedef struct {
    const CsvCell *cells; // Empty ones at the end are dropped, and at least one is left.
    int count;
} CsvRow;

typedef struct {
    CsvRow header;    // Has no cells if none was asked for or found.
    VEC(CsvRow) rows; // Those below it. Blank ones, and those that begin with #, are left out.
    char separator;
} Csv;

/// The header is the first row with the most of `names`, which ends with NULL or is NULL; what
/// stands above it is dropped. `origin` precedes line and column in errors, all TUNE_ERR_PARSE.
tune_status csv_parse(Csv *out, Arena *arena, const char *origin, Bytes bytes,
                      const char *const *names);

/// The first cell at or after `from` that reads `name`, in any letter case; or -1.
int csv_find(const CsvRow *row, const char *name, int from);
/// Past the end of the row, an empty cell at the place of its last one.
CsvCell csv_cell(const CsvRow *row, int index);

/// Appends text as one cell, after a comma unless a line begins. Where a spreadsheet would take it
/// for a formula, it gets an apostrophe in front.
void csv_append_cell(Text *out, const char *cell);

#endif
