// The text form of a schedule: each line is read, resolved against the schedule and applied.
#include "base/suggest.h"
#include "schedule/primitives.h"
#include "workload/lexer.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    Step step;
    const Token *name;
    const Token *arg_tokens[MAX_STEP_ARGUMENTS];
} Line;

static tune_status read_results(Line *line, Lexer *lexer) {
    Step *step = &line->step;
    do {
        const Token *name;
        TRY(lexer_expect_kind(&name, lexer, TOKEN_NAME, "a name for the result"));
        if (strchr(name->text, '.'))
            return token_error(name, TUNE_ERR_PARSE, "a new name cannot have a dot, as '%s' does",
                               name->text);
        if (step->result_count == MAX_STEP_ARGUMENTS)
            return token_error(name, TUNE_ERR_PARSE, "a step has at most %d results",
                               MAX_STEP_ARGUMENTS);
        for (int i = 0; i < step->result_count; i++)
            if (strcmp(step->results[i], name->text) == 0)
                return token_error(name, TUNE_ERR_PARSE, "'%s' names two results; rename one",
                                   name->text);
        step->results[step->result_count++] = name->text;
    } while (lexer_accept(lexer, ","));
    return lexer_expect(lexer, "=");
}

static tune_status read_argument(Line *line, Arena *arena, Lexer *lexer) {
    if (line->step.count == MAX_STEP_ARGUMENTS)
        return token_error(lexer->next, TUNE_ERR_PARSE, "a step has at most %d arguments",
                           MAX_STEP_ARGUMENTS);
    line->arg_tokens[line->step.count] = lexer->next;
    Argument *argument = &line->step.args[line->step.count++];
    bool negative = lexer_accept(lexer, "-");
    if (lexer->next->kind != TOKEN_INTEGER && (negative || lexer->next->kind != TOKEN_NAME))
        return lexer_unexpected(lexer, "a name or a whole number");
    const Token *token = lexer_take(lexer);
    *argument = (Argument){token->text, token->kind == TOKEN_INTEGER,
                           negative ? -token->integer : token->integer};
    if (argument->is_number && (negative || token->text[0] == '0'))
        argument->word = arena_printf(arena, "%" PRId64, argument->number);
    return TUNE_OK;
}

static tune_status read_line(Line *line, Arena *arena, Lexer *lexer) {
    line->step.count = line->step.result_count = 0;
    if (lexer->next->kind == TOKEN_NAME &&
        (token_is(lexer->next + 1, ",") || token_is(lexer->next + 1, "=")))
        TRY(read_results(line, lexer));
    TRY(lexer_expect_kind(&line->name, lexer, TOKEN_NAME, "a primitive, such as split"));
    TRY(lexer_expect(lexer, "("));
    if (!token_is(lexer->next, ")")) {
        do
            TRY(read_argument(line, arena, lexer));
        while (lexer_accept(lexer, ","));
    }
    TRY(lexer_expect(lexer, ")"));
    return lexer_expect_kind(NULL, lexer, TOKEN_NEWLINE, "the end of the line");
}

static tune_status find_primitive(const Primitive **out, const Token *name) {
    for (size_t i = 0; (*out = primitive_at(i)); i++)
        if (strcmp((*out)->info.name, name->text) == 0)
            return TUNE_OK;
    Suggestion nearest = {.typed = name->text};
    for (size_t i = 0; primitive_at(i); i++)
        suggest_consider(&nearest, primitive_at(i)->info.name);
    const char *hint = suggest_hint(&nearest);
    return token_error(name, TUNE_ERR_PARSE, "unknown primitive '%s'%s", name->text,
                       hint[0] ? hint : "; `tune list primitives` shows them");
}

static tune_status resolve_loop(const Schedule *sched, Argument *argument) {
    Loop *loop = argument->loop = sched_find_loop(sched, argument->word);
    if (!loop) {
        Suggestion nearest = {.typed = argument->word};
        for (int i = 0; i < sched->loop_names.count; i++)
            if (loop_position(sched->loop_names.items[i].loop) >= 0)
                suggest_consider(&nearest, sched->loop_names.items[i].name);
        const char *hint = suggest_hint(&nearest);
        return error_set(TUNE_ERR_PARSE, "there is no loop '%s'%s", argument->word,
                         hint[0] ? hint : "; a stage's first loops are named like C.i");
    }
    if (loop->stage->inlined)
        return sched_refuse("loop '%s' went when '%s' was inlined; use a loop of its consumer",
                            loop->name, stage_name(loop->stage));
    const Relation *end = loop->used_by;
    if (end)
        return sched_refuse("loop '%s' has been %s; use %s'%s'", loop->name,
                            end->is_split ? "split" : "fused",
                            end->is_split ? "its parts, such as " : "",
                            end->is_split ? end->parts.items[0]->name : end->whole->name);
    if (loop_position(loop) < 0)
        return sched_refuse("loop '%s' has become an axis of '%s'; use that one's loop", loop->name,
                            stage_name(loop->stage));
    return TUNE_OK;
}

static tune_status resolve_tensor(const Schedule *sched, Argument *argument, bool computed) {
    argument->tensor = sched_find_tensor(sched, argument->word);
    if (!argument->tensor) {
        Suggestion nearest = {.typed = argument->word};
        for (int i = 0; i < sched->stages.count; i++)
            suggest_consider(&nearest, stage_name(sched->stages.items[i]));
        for (int i = 0; !computed && i < sched->problem->parameters.count; i++)
            suggest_consider(&nearest, sched->problem->parameters.items[i]->name);
        return error_set(TUNE_ERR_PARSE, "there is no %s '%s'%s", computed ? "stage" : "tensor",
                         argument->word, suggest_hint(&nearest));
    }
    argument->stage = sched_producer(sched, argument->tensor);
    if (computed && !argument->stage)
        return sched_refuse("'%s' is an input, which nothing computes; use a cache_read of it",
                            argument->word);
    if (argument->stage && argument->stage->inlined)
        return sched_refuse("'%s' has been inlined; move this step before that one",
                            argument->word);
    return TUNE_OK;
}

static tune_status resolve(const Schedule *sched, Argument *argument, char kind) {
    if (kind != 'A' && argument->is_number != (kind == 'N'))
        return error_set(TUNE_ERR_PARSE, "expected a %s, found '%s'",
                         kind == 'N' ? "whole number" : "name", argument->word);
    if (kind == 'L')
        return resolve_loop(sched, argument);
    return kind == 'S' || kind == 'T' ? resolve_tensor(sched, argument, kind == 'S') : TUNE_OK;
}

// Writes the signature out as one letter for each of `count` arguments, if it allows so many.
static bool spell_out(char *kinds, const char *signature, int count) {
    const char *repeat = strpbrk(signature, "+?");
    int letters = (int)strlen(signature) - (repeat != NULL), extra = count - letters;
    bool fits = !repeat ? extra == 0 : *repeat == '+' ? extra >= 0 : extra == 0 || extra == -1;
    for (const char *at = signature; fits && *at; at++) {
        int times = at == repeat ? 0 : at + 1 == repeat ? 1 + extra : 1;
        memset(kinds, *at, (size_t)times);
        kinds += times;
    }
    return fits;
}

static void record(Schedule *sched, const char *name, const Step *step) {
    Text *text = &sched->text;
    for (int i = 0; i < step->result_count; i++) {
        text_append(text, step->results[i]);
        text_append(text, i + 1 < step->result_count ? ", " : " = ");
    }
    text_append(text, name);
    for (int i = 0; i < step->count; i++) {
        text_append(text, i ? ", " : "(");
        text_append(text, step->args[i].word);
    }
    text_append(text, ")\n");
    sched->step_count++;
}

static tune_status apply_line(Schedule *sched, Line *line) {
    Step *step = &line->step;
    const Primitive *primitive;
    TRY(find_primitive(&primitive, line->name));
    const char *name = primitive->info.name;
    char kinds[MAX_STEP_ARGUMENTS] = "";
    int results = primitive->results < 0 ? step->count : primitive->results;
    if (!spell_out(kinds, primitive->signature, step->count))
        return token_error(line->name, TUNE_ERR_PARSE, "%s cannot take %d argument%s; write %s",
                           name, step->count, step->count == 1 ? "" : "s", primitive->info.usage);
    if (step->result_count != results)
        return token_error(line->name, TUNE_ERR_PARSE, "this %s has %d result%s, not %d; write %s",
                           name, results, results == 1 ? "" : "s", step->result_count,
                           primitive->info.usage);
    if (sched->step_count == MAX_STEPS)
        return token_error(line->name, TUNE_ERR_PARSE, "a schedule has at most %d steps",
                           MAX_STEPS);
    for (int i = 0; i < step->count; i++) {
        tune_status status = resolve(sched, &step->args[i], kinds[i]);
        if (status != TUNE_OK)
            return token_error(line->arg_tokens[i], status, "%s: %s", name, error_message());
    }
    tune_status status = primitive->apply(sched, step);
    if (status != TUNE_OK)
        return token_error(line->name, status, "%s: %s", name, error_message());
    record(sched, name, step);
    return TUNE_OK;
}

tune_status sched_parse(Schedule *sched, const char *text, const char *origin) {
    Lexer lexer;
    TRY(lexer_open(&lexer, sched->arena, origin, (Bytes){text, strlen(text)}));
    while (lexer.next->kind != TOKEN_END) {
        Line line;
        TRY(read_line(&line, sched->arena, &lexer));
        TRY(apply_line(sched, &line));
    }
    return TUNE_OK;
}
