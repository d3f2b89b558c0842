#include "tests/suite/listing.h"

#include "base/text.h"

Bytes bytes_of(const char *text) {
    return (Bytes){text, strlen(text)};
}

Suite suite_for(Arena *arena, const char *workload, const char *tokens) {
    Suite suite = {arena, .sweep = {tokens ? "M" : NULL}};
    if (workload)
        assert_ok(workload_load(&suite.workload, arena, workload));
    assert_ok(sweep_read_values(&suite.sweep, arena, "--tokens", tokens));
    return suite;
}

const char *suite_listing(const Suite *suite) {
    Text text = {.arena = suite->arena};
    for (int i = 0; i < suite->entries.count; i++) {
        const SuiteEntry *entry = &suite->entries.items[i];
        text_printf(&text, "%s %s x%lld\n", workload_name(entry->workload), entry->shape,
                    (long long)entry->count);
    }
    return text_string(&text);
}
