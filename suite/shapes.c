// A list of shapes as CSV: a column for each size of the workload, and perhaps one for the count.
#include "suite/readers.h"

#include "workload/sizes.h"

#include <string.h>

static const char COUNT_COLUMN[] = "count";

typedef struct {
    Suite *suite;
    const char *origin;
    const Workload *workload;
    OpenSizes sizes;
    Csv table;
    int *columns; // Of each size and then of the count; -1 where there is none.
    int unused_rows;
} Listing;

// Between groups of three digits. A comma or a point can be one only in a file whose separator
// shows that it is not the decimal mark.
static size_t group_mark_length(const char *text, char separator) {
    static const char *const marks[] = {" ", "'", "_", "\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x99"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strncmp(text, marks[i], strlen(marks[i])) == 0)
            return strlen(marks[i]);
    return *text == ',' && separator == ',';
}

// Spreadsheets and data frames write 4096 also as "4,096" and "4096.0".
static bool read_whole_number(int64_t *out, const char *text, char separator) {
    const char *start = text;
    if (!read_digits(out, &text))
        return false;
    bool could_be_grouped = text - start <= 3;
    for (size_t mark; could_be_grouped && (mark = group_mark_length(text, separator));) {
        const char *group = text += mark;
        int64_t digits;
        if (!read_digits(&digits, &text) || text - group != 3 || *out > SUITE_MAX_NUMBER / 1000)
            return false;
        *out = *out * 1000 + digits;
    }
    if (*text != '.' && *text != ',')
        return !*text;
    size_t zeros = strspn(text + 1, "0");
    return !text[1 + zeros] && !(could_be_grouped && zeros == 3); // "4.000" may be 4 or 4000.
}

static tune_status read_number(int64_t *out, const Listing *listing, CsvCell cell, const char *name,
                               int64_t least) {
    if (read_whole_number(out, cell.text, listing->table.separator) && *out >= least &&
        *out <= SUITE_MAX_NUMBER)
        return TUNE_OK;
    error_format("%s must be a whole number from %lld to %lld in plain digits, not '%.64s'", name,
                 (long long)least, (long long)SUITE_MAX_NUMBER, cell.text);
    return blame_cell(listing->origin, cell);
}

// A spreadsheet's sums would pass for a shape.
static bool is_total(const Listing *listing, const CsvRow *row) {
    const Csv *table = &listing->table;
    return row == &table->rows.items[table->rows.count - 1] &&
           (csv_find(row, "total", 0) == 0 || csv_find(row, "sum", 0) == 0);
}

// Files that were joined repeat their header, and a row may hold only a note.
static bool has_no_shape(const Listing *listing, const CsvRow *row) {
    for (int i = 0; i < listing->sizes.count; i++) {
        int column = listing->columns[i];
        if (column >= 0 && *csv_cell(row, column).text &&
            csv_find(row, listing->sizes.items[i].name, column) != column)
            return false;
    }
    return true;
}

static tune_status read_row(Listing *listing, Size *sizes, const CsvRow *row) {
    if (row->count > listing->table.header.count) {
        error_format("this row has more cells than the header; quote a cell that holds a '%c'",
                     listing->table.separator);
        return blame_cell(listing->origin, row->cells[row->count - 1]);
    }
    SuiteRow read = {listing->workload, sizes, .count = 1};
    for (int i = 0; i < listing->sizes.count; i++) {
        const OpenSize *size = &listing->sizes.items[i];
        int column = listing->columns[i];
        if (column < 0 || (size->derived && !*csv_cell(row, column).text))
            continue;
        sizes[read.size_count].name = size->name;
        TRY(read_number(&sizes[read.size_count++].value, listing, csv_cell(row, column), size->name,
                        1));
    }
    int column = listing->columns[listing->sizes.count];
    if (column >= 0 && *csv_cell(row, column).text)
        TRY(read_number(&read.count, listing, csv_cell(row, column), COUNT_COLUMN, 0));
    listing->unused_rows += read.count == 0;
    if (read.count && suite_add(listing->suite, &read) != TUNE_OK)
        return blame_cell(listing->origin, row->cells[0]);
    return TUNE_OK;
}

static bool is_needed(const Listing *listing, const OpenSize *size) {
    const Sweep *sweep = &listing->suite->sweep;
    return !size->derived && !size->value &&
           !(sweep->values.count && strcmp(sweep->name, size->name) == 0);
}

static tune_status find_columns(Listing *listing, const char *const *names) {
    const CsvRow *header = &listing->table.header;
    for (int i = 0; names[i]; i++) {
        int column = listing->columns[i] = csv_find(header, names[i], 0);
        int again = csv_find(header, names[i], column + 1);
        if (again >= 0) {
            error_format("a second column is named %s; rename one", names[i]);
            return blame_cell(listing->origin, header->cells[again]);
        }
        if (column < 0 && i < listing->sizes.count && is_needed(listing, &listing->sizes.items[i]))
            return error_set(TUNE_ERR_PARSE,
                             "%s:%d:1: no column is named %s, a size of %s; add one to the header, "
                             "or give --shape %s=VALUE",
                             listing->origin, header->count ? header->cells[0].line : 1, names[i],
                             workload_name(listing->workload), names[i]);
    }
    return TUNE_OK;
}

static tune_status read_listing(Listing *listing, Bytes bytes) {
    Suite *suite = listing->suite;
    Arena *arena = suite->arena;
    TRY(suite_workload(&listing->workload, suite));
    TRY(workload_open_sizes(&listing->sizes, arena, listing->workload, suite->shape));
    int count = listing->sizes.count;
    const char **names = ARENA_ARRAY(arena, const char *, count + 2);
    for (int i = 0; i < count; i++)
        names[i] = listing->sizes.items[i].name;
    names[count] = COUNT_COLUMN;
    TRY(csv_parse(&listing->table, arena, listing->origin, bytes, names));
    if (is_tunable_op_file(&listing->table))
        return suite_read_tunable_ops(suite, listing->origin, &listing->table);
    listing->columns = ARENA_ARRAY(arena, int, count + 1);
    TRY(find_columns(listing, names));
    Size *sizes = ARENA_ARRAY(arena, Size, count);
    for (int i = 0; i < listing->table.rows.count; i++) {
        const CsvRow *row = &listing->table.rows.items[i];
        if (is_total(listing, row))
            VEC_PUSH(arena, &suite->notes, "The last row is taken for a total, and left out.");
        else if (!has_no_shape(listing, row))
            TRY(read_row(listing, sizes, row));
    }
    if (listing->unused_rows)
        VEC_PUSH(
            arena, &suite->notes,
            arena_printf(arena, "Rows with a count of 0 are left out: %d.", listing->unused_rows));
    return TUNE_OK;
}

tune_status suite_read_shapes(Suite *suite, const char *origin, Bytes bytes) {
    TRY(read_listing(&(Listing){suite, origin}, bytes));
    if (suite->entries.count == 0)
        return error_set(TUNE_ERR_PARSE, "'%s' lists no shape to tune%s%s", origin,
                         suite->notes.count ? ". " : "",
                         suite->notes.count ? suite->notes.items[0] : "");
    return TUNE_OK;
}
