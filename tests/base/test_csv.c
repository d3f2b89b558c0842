#include "base/csv.h"
#include "tests/support/test.h"

static const char *const names[] = {"M", "N", NULL};

static tune_status parse(Csv *out, Arena *arena, const char *text) {
    return csv_parse(out, arena, "t.csv", (Bytes){text, strlen(text)}, names);
}

static const char *rows_text(Arena *arena, const Csv *csv) {
    Text text = {.arena = arena};
    for (int row = 0; row < csv->rows.count; row++)
        for (int i = 0; i < csv->header.count; i++)
            text_printf(&text, "[%s]", csv_cell(&csv->rows.items[row], i).text);
    return text_string(&text);
}

static void test_every_way_to_save_a_table_reads_the_same(void **state) {
    static const char *const files[] = {
        "M,N,t\n1,2,\"0,5\"\n3,4\n",
        "\xEF\xBB\xBFm,n,t\r\n1,2,\"0,5\"\r\n3,4,",
        "M;N;t\r1;2;0,5\r3;4;\r",
        "M\tN\tt\n1\t2\t0,5\n3\t4\t\n",
        " M , N , t\n\n 1 ,\302\2402\t, \"0,5\" \n,,\n# a note\n\"3\",\" 4 \"\n\n",
        "Shapes, by layer, for M\nsaved, today, again, and, again\n;;\nM;N;t\n1;2;0,5\n3;4\n",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        Csv csv;
        assert_ok(parse(&csv, *state, files[i]));
        if (strcmp(rows_text(*state, &csv), "[1][2][0,5][3][4][]") != 0)
            FAIL("file %zu reads as %s", i, rows_text(*state, &csv));
        assert_int_equal(csv_find(&csv.header, "N", 0), 1);
    }
}

static void test_cells_know_their_place(void **state) {
    Csv csv;
    assert_ok(parse(&csv, *state, "M,N\r\n\"a\r\n\"\"b\"\"\",c\r\n\r\nd,  e"));
    assert_string_equal(csv.rows.items[0].cells[0].text, "a\r\n\"b\"");
    assert_int_equal(csv.rows.items[1].cells[1].line, 5);
    assert_int_equal(csv.rows.items[1].cells[1].column, 5);
}

static void test_damage_and_excess_are_refused(void **state) {
    Csv csv;
    assert_fails(parse(&csv, *state, "M,N\n1,\"2;\n"), TUNE_ERR_PARSE, "t.csv:2:3: this quote");
    assert_fails(csv_parse(&csv, *state, "t.csv", (Bytes){"M\0,\0", 4}, names), TUNE_ERR_PARSE,
                 "UTF-8");
    char *commas = memset(arena_alloc(*state, CSV_MAX_COLUMNS + 1), ',', CSV_MAX_COLUMNS);
    assert_fails(parse(&csv, *state, commas), TUNE_ERR_PARSE, "limit of 1024 columns");
}

static void test_a_written_cell_is_never_a_formula(void **state) {
    static const char *const cells[] = {"", "a", "=1+1", " @x", "-1.5", "-1+A1", "a,\"b\"", ""};
    Text text = {.arena = *state};
    for (size_t i = 0; i < COUNT_OF(cells); i++)
        csv_append_cell(&text, cells[i]);
    assert_string_equal(text_string(&text), "\"\",a,'=1+1,\"' @x\",-1.5,'-1+A1,\"a,\"\"b\"\"\",");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(test_every_way_to_save_a_table_reads_the_same),
        ARENA_TEST(test_cells_know_their_place),
        ARENA_TEST(test_damage_and_excess_are_refused),
        ARENA_TEST(test_a_written_cell_is_never_a_formula),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
