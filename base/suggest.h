// Finds the known name nearest to a misspelt one:
//   Suggestion nearest = {.typed = name};
//   for (...) suggest_consider(&nearest, known);
//   return error_set(status, "unknown target '%s'%s", name, suggest_hint(&nearest));
#ifndef TUNE_BASE_SUGGEST_H
#define TUNE_BASE_SUGGEST_H

typedef struct {
    const char *typed;
    int distance;
    char hint[96];
} Suggestion;

void suggest_consider(Suggestion *suggestion, const char *known);
/// "; did you mean 'NAME'?", or "" when no name was close.
const char *suggest_hint(const Suggestion *suggestion);

#endif
