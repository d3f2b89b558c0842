// Mutations of whole lines and words. libFuzzer's own change bytes, and seldom get past a parser.
#include "tests/fuzz/fuzz.h"

#include "base/rng.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

enum { LONGEST_PIECE = 256 };

typedef struct {
    uint8_t *data;
    size_t size, max_size;
    Rng rng;
} Input;

typedef struct {
    size_t start, end;
} Span;

static bool is_in_word(uint8_t c) {
    return isalnum(c) || c == '_' || c == '.' || c == '%';
}

static bool is_in_line(uint8_t c) {
    return c != '\n';
}

static Span random_span(Input *input, bool belongs(uint8_t)) {
    size_t at = (size_t)rng_below(&input->rng, (int64_t)input->size);
    Span span = {at, at};
    while (span.start > 0 && belongs(input->data[span.start - 1]))
        span.start--;
    while (span.end < input->size && belongs(input->data[span.end]))
        span.end++;
    return span;
}

static void replace(Input *input, Span old, const void *with, size_t length) {
    uint8_t piece[LONGEST_PIECE]; // `with` may lie in what moves.
    size_t size = input->size - (old.end - old.start) + length;
    if (length > sizeof piece || size > input->max_size)
        return;
    memcpy(piece, with, length);
    memmove(input->data + old.start + length, input->data + old.end, input->size - old.end);
    memcpy(input->data + old.start, piece, length);
    input->size = size;
}

// A number becomes one near a power of two, and any other word one from elsewhere.
static void change_word(Input *input) {
    Span word = random_span(input, is_in_word), other = random_span(input, is_in_word);
    if (word.start == word.end || !isdigit(input->data[word.start])) {
        replace(input, word, input->data + other.start, other.end - other.start);
        return;
    }
    int64_t bits = rng_below(&input->rng, rng_below(&input->rng, 4) ? 10 : 63);
    int64_t offset = rng_below(&input->rng, 2) ? 0 : rng_below(&input->rng, 3) - 1;
    char number[24];
    int length = snprintf(number, sizeof number, "%lld", (1LL << bits) + offset);
    replace(input, word, number, (size_t)length);
}

static Span random_line(Input *input) {
    Span line = random_span(input, is_in_line);
    return (Span){line.start, line.end + (line.end < input->size)};
}

// Copies a line to another place, or deletes one, or both.
static void change_lines(Input *input) {
    Span line = random_line(input);
    size_t place = random_line(input).start, length = line.end - line.start, before = input->size;
    int64_t choice = rng_below(&input->rng, 3);
    if (choice != 0)
        replace(input, (Span){place, place}, input->data + line.start, length);
    size_t shift = place <= line.start ? input->size - before : 0;
    if (choice != 1)
        replace(input, (Span){line.start + shift, line.end + shift}, "", 0);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    Input input = {data, size, max_size, {seed}};
    int64_t choice = rng_below(&input.rng, 4);
    if (size == 0 || choice == 0)
        return LLVMFuzzerMutate(data, size, max_size);
    (choice == 1 ? change_lines : change_word)(&input);
    return input.size;
}
