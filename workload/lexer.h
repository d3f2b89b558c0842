// The tokens of workloads and schedules. Both have one statement per line, continued while a
// bracket is open, and comments from `#` on. A byte-order mark, CRLF and tabs change nothing.
#ifndef TUNE_WORKLOAD_LEXER_H
#define TUNE_WORKLOAD_LEXER_H

#include "base/error.h"
#include "base/file.h"

#include <stdbool.h>

enum { MAX_SOURCE_BYTES = 1 << 18, MAX_TOKEN_BYTES = 64 };

typedef enum {
    TOKEN_NAME,    // May have parts after dots: `C.i`, `As.1`, `fma.rz.ftz`.
    TOKEN_INTEGER, // Decimal, or hexadecimal after `0x`. A minus sign is a token of its own.
    TOKEN_DECIMAL, // Has a point or an exponent.
    TOKEN_SYMBOL,
    TOKEN_NEWLINE, // Ends every statement, the last one too. Empty lines have none.
    TOKEN_END,
} TokenKind;

typedef struct {
    TokenKind kind;
    const char *text; // As written; empty for TOKEN_NEWLINE and TOKEN_END.
    int64_t integer;
    double decimal;
    const char *origin;
    int line, column; // From 1.
} Token;

typedef struct {
    const Token *next; // Never moves past TOKEN_END.
} Lexer;

/// Reads all the tokens, and checks that brackets match. `origin` names the source in errors.
tune_status lexer_open(Lexer *out, Arena *arena, const char *origin, Bytes source);

const Token *lexer_take(Lexer *lexer);
/// Takes the next token if it is this name or symbol.
bool lexer_accept(Lexer *lexer, const char *text);
/// These fail with "expected WHAT, found ...". `out` may be NULL.
tune_status lexer_expect(Lexer *lexer, const char *text);
tune_status lexer_expect_kind(const Token **out, Lexer *lexer, TokenKind kind, const char *what);
#define lexer_unexpected(lexer, what) (token_format_unexpected((lexer)->next, what), TUNE_ERR_PARSE)

bool token_is(const Token *token, const char *text);

/// Like error_set, with "origin:line:column: " in front.
#define token_error(token, status, ...) (token_format(token, __VA_ARGS__), (tune_status)(status))

void token_format(const Token *token, const char *format, ...) PRINTF_LIKE(2);
void token_format_unexpected(const Token *token, const char *what);

#endif
