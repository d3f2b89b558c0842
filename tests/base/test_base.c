#include "base/file.h"
#include "base/suggest.h"
#include "base/text.h"
#include "tests/support/test.h"

static void test_vectors_and_texts_keep_their_contents_as_they_grow(void **state) {
    Arena *arena = *state;
    VEC(int) numbers = {0};
    Text text = {.arena = arena};
    for (int i = 0; i < 50000; i++) {
        VEC_PUSH(arena, &numbers, i);
        text_printf(&text, "%d", i % 10);
    }
    assert_int_equal(strlen(text_string(&text)), 50000);
    for (int i = 0; i < numbers.count; i++) {
        assert_int_equal(numbers.items[i], i);
        assert_int_equal(text.chars[i], '0' + i % 10);
    }
}

static void test_a_message_can_quote_the_previous_one(void **state) {
    (void)state;
    error_format("inner");
    error_format("outer: %s", error_message());
    assert_string_equal(error_message(), "outer: inner");
}

static void test_only_a_close_name_is_suggested(void **state) {
    (void)state;
    Suggestion close = {.typed = "Reoder"}, far = {.typed = "xyzzy"};
    static const char *const known[] = {"raster", "reorder", "split"};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        suggest_consider(&close, known[i]);
        suggest_consider(&far, known[i]);
    }
    assert_string_equal(suggest_hint(&close), "; did you mean 'reorder'?");
    assert_string_equal(suggest_hint(&far), "");
}

static void test_reading_names_the_file_and_the_cause(void **state) {
    Bytes bytes;
    assert_fails(file_read(&bytes, *state, SOURCE_DIR "/LICENSE", 100), TUNE_ERR_IO,
                 "LICENSE' is over the limit of 100 bytes");
    assert_fails(file_read(&bytes, *state, SOURCE_DIR "/absent", 100), TUNE_ERR_IO,
                 "absent': No such file");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(test_vectors_and_texts_keep_their_contents_as_they_grow),
        ARENA_TEST(test_a_message_can_quote_the_previous_one),
        ARENA_TEST(test_only_a_close_name_is_suggested),
        ARENA_TEST(test_reading_names_the_file_and_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
