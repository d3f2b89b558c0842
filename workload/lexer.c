#include "workload/lexer.h"

#include "ir/number.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

typedef struct {
    Arena *arena;
    const char *origin;
    const char *at, *end, *line_start; // A NUL follows `end`.
    int line;
    VEC(Token) tokens;
    VEC(Token) open_brackets;
} Scanner;

static bool is_one_of(char c, const char *set) {
    return c != '\0' && strchr(set, c);
}

static Token token_here(const Scanner *scanner, TokenKind kind) {
    return (Token){.kind = kind,
                   .text = "",
                   .origin = scanner->origin,
                   .line = scanner->line,
                   .column = (int)(scanner->at - scanner->line_start) + 1};
}

static void end_statement(Scanner *scanner) {
    int count = scanner->tokens.count;
    if (count > 0 && scanner->tokens.items[count - 1].kind != TOKEN_NEWLINE)
        VEC_PUSH(scanner->arena, &scanner->tokens, token_here(scanner, TOKEN_NEWLINE));
}

// The search reads every candidate's schedule, so this is worth more than a strspn.
static bool is_name_char(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

static size_t name_length(const char *text) {
    size_t length = 0;
    while (is_name_char(text[length]) || (text[length] == '.' && is_name_char(text[length + 1])))
        length++;
    return length;
}

// Of the well-formed number at the start of `text`.
static size_t number_length(const char *text) {
    if (text[0] == '0' && is_one_of(text[1], "xX") && is_one_of(text[2], DIGITS "abcdefABCDEF"))
        return 2 + strspn(text + 2, DIGITS "abcdefABCDEF");
    size_t length = strspn(text, DIGITS);
    if (text[length] == '.')
        length += 1 + strspn(text + length + 1, DIGITS);
    if (!is_one_of(text[length], "eE"))
        return length;
    size_t digits_start = length + 1 + is_one_of(text[length + 1], "+-");
    size_t digits = strspn(text + digits_start, DIGITS);
    return digits ? digits_start + digits : length;
}

static size_t symbol_length(const char *text) {
    static const char *const pairs[] = {"<<", ">>", "<=", ">=", "==", "!=", "&&", "||"};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (text[0] == pairs[i][0] && text[1] == pairs[i][1])
            return 2;
    return is_one_of(text[0], "()[],:=+-*/%<>&|^!");
}

static tune_status read_number(Arena *arena, Token *token) {
    const char *text = token->text;
    if (text[number_length(text)] != '\0')
        return token_error(token, TUNE_ERR_PARSE,
                           "'%s' is not a number; write one as 12, 0x1F, 0.5 or 1e-6", text);
    bool hexadecimal = strpbrk(text, "xX");
    bool too_large;
    if (!hexadecimal && strpbrk(text, ".eE")) {
        token->kind = TOKEN_DECIMAL;
        token->decimal = number_parse(arena, text);
        too_large = isinf(token->decimal);
    } else {
        errno = 0;
        token->integer = strtoll(text, NULL, hexadecimal ? 16 : 10);
        too_large = errno == ERANGE;
    }
    return too_large ? token_error(token, TUNE_ERR_PARSE, "%s does not fit in 64 bits", text)
                     : TUNE_OK;
}

static tune_status match_bracket(Scanner *scanner, const Token *token) {
    if (is_one_of(token->text[0], "(["))
        VEC_PUSH(scanner->arena, &scanner->open_brackets, *token);
    if (!is_one_of(token->text[0], ")]"))
        return TUNE_OK;
    if (scanner->open_brackets.count == 0)
        return token_error(token, TUNE_ERR_PARSE, "this '%s' closes nothing", token->text);
    const Token *open = &scanner->open_brackets.items[--scanner->open_brackets.count];
    if (token_is(open, "(") == token_is(token, ")"))
        return TUNE_OK;
    return token_error(token, TUNE_ERR_PARSE, "this '%s' meets the '%s' of line %d, column %d",
                       token->text, open->text, open->line, open->column);
}

static tune_status refuse_character(const Token *token, char c) {
    if (c > ' ' && c <= '~')
        return token_error(token, TUNE_ERR_PARSE, "unexpected character '%c'", c);
    return token_error(token, TUNE_ERR_PARSE,
                       "unexpected byte 0x%02X; outside comments, only ASCII text is read",
                       (unsigned char)c);
}

static tune_status scan_token(Scanner *scanner) {
    const char *at = scanner->at;
    Token token = token_here(scanner, TOKEN_SYMBOL);
    size_t length;
    if (is_one_of(at[0], LETTERS)) {
        token.kind = TOKEN_NAME;
        length = name_length(at);
    } else if (is_one_of(at[at[0] == '.'], DIGITS)) {
        token.kind = TOKEN_INTEGER;
        length = number_length(at);
        length += strspn(at + length, LETTERS DIGITS "."); // So that the error shows all of "1.5f".
    } else {
        length = symbol_length(at);
    }
    if (length == 0)
        return refuse_character(&token, at[0]);
    if (length > MAX_TOKEN_BYTES)
        return token_error(&token, TUNE_ERR_PARSE,
                           "a name or a number may have at most %d characters", MAX_TOKEN_BYTES);
    token.text = arena_strndup(scanner->arena, at, length);
    scanner->at += length;
    TRY(token.kind == TOKEN_INTEGER ? read_number(scanner->arena, &token)
                                    : match_bracket(scanner, &token));
    VEC_PUSH(scanner->arena, &scanner->tokens, token);
    return TUNE_OK;
}

static void scan_line_end(Scanner *scanner) {
    if (scanner->open_brackets.count == 0)
        end_statement(scanner);
    scanner->at += strncmp(scanner->at, "\r\n", 2) == 0 ? 2 : 1;
    scanner->line_start = scanner->at;
    scanner->line++;
}

static tune_status scan(Scanner *scanner) {
    while (scanner->at < scanner->end) {
        if (is_one_of(*scanner->at, " \t\f\v"))
            scanner->at++;
        else if (*scanner->at == '#')
            scanner->at += strcspn(scanner->at, "\r\n");
        else if (is_one_of(*scanner->at, "\r\n"))
            scan_line_end(scanner);
        else
            TRY(scan_token(scanner));
    }
    if (scanner->open_brackets.count > 0) {
        const Token *open = &scanner->open_brackets.items[scanner->open_brackets.count - 1];
        return token_error(open, TUNE_ERR_PARSE, "this '%s' is never closed", open->text);
    }
    end_statement(scanner);
    VEC_PUSH(scanner->arena, &scanner->tokens, token_here(scanner, TOKEN_END));
    return TUNE_OK;
}

tune_status lexer_open(Lexer *out, Arena *arena, const char *origin, Bytes source) {
    if (source.size > MAX_SOURCE_BYTES)
        return error_set(TUNE_ERR_PARSE, "%s is over the limit of %d bytes", origin,
                         MAX_SOURCE_BYTES);
    const char *start = source.data + (strncmp(source.data, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0);
    Scanner scanner = {.arena = arena,
                       .origin = arena_strdup(arena, origin),
                       .at = start,
                       .end = source.data + source.size,
                       .line_start = start,
                       .line = 1};
    TRY(scan(&scanner));
    out->next = scanner.tokens.items;
    return TUNE_OK;
}

const Token *lexer_take(Lexer *lexer) {
    return lexer->next->kind == TOKEN_END ? lexer->next : lexer->next++;
}

bool lexer_accept(Lexer *lexer, const char *text) {
    bool matches = token_is(lexer->next, text);
    if (matches)
        lexer_take(lexer);
    return matches;
}

tune_status lexer_expect(Lexer *lexer, const char *text) {
    if (lexer_accept(lexer, text))
        return TUNE_OK;
    char quoted[MAX_TOKEN_BYTES + 3];
    snprintf(quoted, sizeof quoted, "'%s'", text);
    return lexer_unexpected(lexer, quoted);
}

tune_status lexer_expect_kind(const Token **out, Lexer *lexer, TokenKind kind, const char *what) {
    if (out)
        *out = lexer->next;
    if (lexer->next->kind != kind)
        return lexer_unexpected(lexer, what);
    lexer_take(lexer);
    return TUNE_OK;
}

bool token_is(const Token *token, const char *text) {
    return strcmp(token->text, text) == 0;
}

void token_format(const Token *token, const char *format, ...) {
    char cause[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    error_format("%s:%d:%d: %s", token->origin, token->line, token->column, cause);
}

void token_format_unexpected(const Token *token, const char *what) {
    if (token->text[0])
        token_format(token, "expected %s, found '%s'", what, token->text);
    else
        token_format(token, "expected %s, found the end of the %s", what,
                     token->kind == TOKEN_END ? "file" : "line");
}
