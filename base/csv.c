#include "base/csv.h"

#include <stdbool.h>
#include <string.h>

typedef struct {
    const char *origin;
    const char *at, *end, *line_start;
    int line;
    char separator;
    int cells_read;
} Reader;

static bool at_line_end(const Reader *reader) {
    return reader->at == reader->end || *reader->at == '\n' || *reader->at == '\r';
}

static bool at_cell_end(const Reader *reader) {
    return at_line_end(reader) || *reader->at == reader->separator;
}

static void advance(Reader *reader) {
    char passed = *reader->at++;
    if (passed == '\n' || (passed == '\r' && (reader->at == reader->end || *reader->at != '\n'))) {
        reader->line++;
        reader->line_start = reader->at;
    }
}

// In bytes. Text copied from a web page has no-break spaces.
static size_t space_length(const char *at, const char *end) {
    if (end - at >= 2 && memcmp(at, "\xC2\xA0", 2) == 0)
        return 2;
    return at < end && (*at == ' ' || *at == '\t');
}

// Drops the spaces around the text and, if it was quoted, one of each pair of quotes.
static const char *cell_text(Arena *arena, const char *at, const char *end, bool quoted) {
    while (space_length(at, end))
        at += space_length(at, end);
    if (at == end)
        return "";
    char *text = arena_alloc(arena, (size_t)(end - at) + 1);
    size_t length = 0, kept = 0;
    while (at < end) {
        size_t space = space_length(at, end), step = space ? space : 1;
        memcpy(text + length, at, step);
        length += step;
        kept = space ? kept : length;
        at += quoted && *at == '"' ? 2 : step;
    }
    text[kept] = '\0';
    return text;
}

static void skip_spaces(Reader *reader) {
    while (!at_cell_end(reader) && space_length(reader->at, reader->end))
        reader->at += space_length(reader->at, reader->end);
}

// False if the quote is never closed.
static bool skip_quoted(Reader *reader) {
    for (advance(reader); reader->at < reader->end; advance(reader)) {
        if (*reader->at != '"')
            continue;
        if (++reader->at == reader->end || *reader->at != '"')
            return true;
    }
    return false;
}

static tune_status read_cell(CsvCell *out, Arena *arena, Reader *reader) {
    skip_spaces(reader);
    const char *start = reader->at;
    *out = (CsvCell){"", reader->line, (int)(start - reader->line_start) + 1};
    if (!at_cell_end(reader) && *start == '"') {
        if (!skip_quoted(reader))
            return error_set(TUNE_ERR_PARSE, "%s:%d:%d: this quote is never closed", reader->origin,
                             out->line, out->column);
        const char *closing = reader->at - 1;
        skip_spaces(reader);
        if (at_cell_end(reader)) {
            out->text = cell_text(arena, start + 1, closing, true);
            return TUNE_OK;
        }
    }
    while (!at_cell_end(reader))
        reader->at++;
    out->text = cell_text(arena, start, reader->at, false);
    return TUNE_OK;
}

static tune_status read_row(CsvRow *out, Arena *arena, Reader *reader) {
    CsvCell cells[CSV_MAX_COLUMNS];
    int count = 0;
    for (int i = 0;; i++, reader->at++) {
        if (i == CSV_MAX_COLUMNS || ++reader->cells_read > CSV_MAX_CELLS)
            return error_set(TUNE_ERR_PARSE, "%s:%d:1: over the limit of %d columns and %d cells",
                             reader->origin, reader->line, CSV_MAX_COLUMNS, CSV_MAX_CELLS);
        TRY(read_cell(&cells[i], arena, reader));
        count = *cells[i].text ? i + 1 : count;
        if (at_line_end(reader))
            break;
    }
    *out = (CsvRow){count ? arena_copy(arena, cells, sizeof *cells * (size_t)count) : NULL, count};
    return TUNE_OK;
}

static int count_names(const CsvRow *row, const char *const *names) {
    int found = 0;
    for (; names && *names; names++)
        found += csv_find(row, *names, 0) >= 0;
    return found;
}

// `*fit` ranks the separators: by the names in the header, and then by the cells that result.
static tune_status read_table(Csv *out, int64_t *fit, Arena *arena, Reader reader,
                              const char *const *names) {
    *out = (Csv){.separator = reader.separator};
    int most_names = 0;
    while (reader.at < reader.end) {
        if (at_line_end(&reader)) {
            advance(&reader);
            continue;
        }
        CsvRow row;
        TRY(read_row(&row, arena, &reader));
        int found = count_names(&row, names);
        if (found > most_names) {
            most_names = found;
            out->header = row;
            out->rows.count = 0;
        } else if (row.count && *row.cells[0].text != '#') {
            VEC_PUSH(arena, &out->rows, row);
        }
    }
    *fit = (int64_t)most_names * 2 * CSV_MAX_CELLS + reader.cells_read;
    return TUNE_OK;
}

// A table that is damaged or too large under its own separator may pass for one column under
// another, so a failure counts unless another separator really divides it.
static void choose_separator(Reader *reader, const char *const *names) {
    char chosen = ',', failed = 0;
    int64_t best_fit = -1;
    bool divided = false;
    for (const char *separator = ",;\t"; *separator; separator++) {
        if (!memchr(reader->at, *separator, (size_t)(reader->end - reader->at)))
            continue;
        Arena *scratch = arena_new();
        Csv table;
        int64_t fit;
        reader->separator = *separator;
        if (read_table(&table, &fit, scratch, *reader, names) != TUNE_OK) {
            failed = *separator;
        } else if (fit > best_fit) {
            best_fit = fit;
            chosen = *separator;
            divided = table.header.count > 1;
        }
        arena_free(scratch);
    }
    reader->separator = (char)(failed && !divided ? failed : chosen);
}

tune_status csv_parse(Csv *out, Arena *arena, const char *origin, Bytes bytes,
                      const char *const *names) {
    if (bytes.size > CSV_MAX_BYTES)
        return error_set(TUNE_ERR_PARSE, "'%s' is over the limit of %d bytes", origin,
                         CSV_MAX_BYTES);
    if (memchr(bytes.data, '\0', bytes.size))
        return error_set(TUNE_ERR_PARSE, "'%s' has NUL bytes; save it as CSV in UTF-8", origin);
    const char *start = bytes.data;
    if (bytes.size >= 3 && memcmp(start, "\xEF\xBB\xBF", 3) == 0)
        start += 3;
    Reader reader = {origin, start, bytes.data + bytes.size, start, .line = 1};
    choose_separator(&reader, names);
    return read_table(out, &(int64_t){0}, arena, reader, names);
}

// Unlike tolower, the same in every locale.
static int ascii_lower(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

int csv_find(const CsvRow *row, const char *name, int from) {
    for (int i = from; i < row->count; i++) {
        const char *a = row->cells[i].text, *b = name;
        if (i == 0 && *a == '#' && *b != '#') // As NumPy writes a header.
            a += strspn(a, "# ");
        while (*a && ascii_lower(*a) == ascii_lower(*b))
            a++, b++;
        if (!*a && !*b)
            return i;
    }
    return -1;
}

CsvCell csv_cell(const CsvRow *row, int index) {
    if (index < row->count)
        return row->cells[index];
    const CsvCell *last = &row->cells[row->count - 1];
    return (CsvCell){"", last->line, last->column};
}

static bool is_negative_number(const char *cell) {
    return cell[0] == '-' && cell[1] && !cell[1 + strspn(cell + 1, "0123456789.")];
}

void csv_append_cell(Text *out, const char *cell) {
    if (out->length && out->chars[out->length - 1] != '\n')
        text_append(out, ",");
    else if (!*cell)
        text_append(out, "\"\""); // Or the next cell would seem to begin the line.
    const char *first = cell + strspn(cell, " \t\r\n");
    const char *quote = first != cell || strpbrk(cell, ",;\"\t\r\n") ? "\"" : "";
    text_append(out, quote);
    if (*first && strchr("=+-@", *first) && !is_negative_number(first))
        text_append(out, "'");
    for (; *cell; cell++)
        text_append_bytes(out, *cell == '"' ? "\"\"" : cell, *cell == '"' ? 2 : 1);
    text_append(out, quote);
}
