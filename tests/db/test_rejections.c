#include "db/rejections.h"
#include "tests/support/scratch.h"

static const RecordKey key = {"definition", "M=1", .target = "h100", .workload = "w"};

static void test_counts_add_up_and_the_first_example_stays(void **state) {
    Database *db;
    assert_ok(db_open(&db, NULL, DB_UPDATE));
    tune_reason rare = {NULL, "rare", 2, "first"}, common = {&rare, "common", 5, "it's"};
    assert_ok(db_add_rejections(db, &key, &common));
    assert_ok(db_add_rejections(db, &key, &(tune_reason){NULL, "rare", 4, "second"}));
    const tune_reason *list;
    assert_ok(db_rejections(&list, *state, db, &key));
    assert_string_equal(list->example, "first");
    assert_int_equal(list->count, 6);
    assert_string_equal(list->next->example, "it's");
    assert_null(list->next->next);

    RecordKey other = key;
    other.target = "a100";
    assert_ok(db_rejections(&list, *state, db, &other));
    assert_null(list);
    db_close(db);
}

static void test_a_file_without_the_table_is_read_unchanged(void **state) {
    Database *db;
    assert_ok(db_open(&db, "old.db", DB_UPDATE));
    db_close(db);
    Bytes before = scratch_read(*state, "old.db");
    assert_ok(db_open(&db, "old.db", DB_READ));
    const tune_reason *list;
    assert_ok(db_rejections(&list, *state, db, &key));
    assert_null(list);
    db_close(db);
    Bytes after = scratch_read(*state, "old.db");
    assert_int_equal(after.size, before.size);
    assert_memory_equal(after.data, before.data, before.size);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(test_counts_add_up_and_the_first_example_stays),
        SCRATCH_TEST(test_a_file_without_the_table_is_read_unchanged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
