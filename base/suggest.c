#include "base/suggest.h"

#include "base/macros.h"

#include <stdio.h>
#include <string.h>

enum { LONGEST_NAME = 64 };

static int ascii_lower(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

// Levenshtein distance, blind to letter case.
static int edit_distance(const char *a, int a_length, const char *b, int b_length) {
    int row[LONGEST_NAME + 1] = {0};
    for (int j = 0; j <= b_length; j++)
        row[j] = j;
    for (int i = 1; i <= a_length; i++) {
        int diagonal = row[0];
        row[0] = i;
        for (int j = 1; j <= b_length; j++) {
            int replaced = diagonal + (ascii_lower(a[i - 1]) != ascii_lower(b[j - 1]));
            diagonal = row[j];
            row[j] = (int)min_i64(replaced, min_i64(row[j], row[j - 1]) + 1);
        }
    }
    return row[b_length];
}

void suggest_consider(Suggestion *suggestion, const char *known) {
    int typed_length = (int)strnlen(suggestion->typed, LONGEST_NAME + 1);
    int known_length = (int)strnlen(known, LONGEST_NAME + 1);
    if (typed_length > LONGEST_NAME || known_length > LONGEST_NAME)
        return;
    int distance = edit_distance(suggestion->typed, typed_length, known, known_length);
    int longer = (int)max_i64(typed_length, known_length);
    if (distance > (longer + 1) / 2 || (suggestion->hint[0] && distance >= suggestion->distance))
        return;
    suggestion->distance = distance;
    snprintf(suggestion->hint, sizeof suggestion->hint, "; did you mean '%s'?", known);
}

const char *suggest_hint(const Suggestion *suggestion) {
    return suggestion->hint;
}
