// Reads the text of a PTX module. Only program_parse is for use outside this folder.
#ifndef TUNE_EMULATOR_PTX_PARSER_H
#define TUNE_EMULATOR_PTX_PARSER_H

#include "emulator/heap.h"
#include "emulator/ptx/lexer.h"
#include "emulator/ptx/program.h"

/// On failure the thread's message names the line. Either way the caller frees `out->globals` from
/// the heap.
bool program_parse(Program *out, Arena *arena, Heap *heap, const char *text);

typedef enum { SYMBOL_REGISTER, SYMBOL_ADDRESS, SYMBOL_SHARED, SYMBOL_DYNAMIC_SHARED } SymbolKind;

typedef struct {
    SymbolKind kind;
    const char *name;
    int bits;
    int count;        // Of the registers declared as `name<count>`; 0 for a plain name.
    int *rows;        // 0 until first used, so that unused names cost nothing.
    uint64_t address; // SYMBOL_ADDRESS.
    int bytes, alignment;
} Symbol;

/// The declarations of a module, a kernel or a `{ }` block.
typedef struct Scope {
    struct Scope *parent;
    VEC(Symbol) symbols;
    VEC(struct Label) labels;
    int depth;
} Scope;

typedef struct Label {
    const char *name;
    int instr;
    VEC(const char *) table; // Of .branchtargets.
} Label;

typedef struct {
    Lexer lexer;
    Arena *arena;
    Heap *heap;
    Program *program;
    Kernel *kernel;
    Scope *scope;
    uint32_t unused_bytes;           // What a pragma has said of the next instruction.
    VEC(const Scope *) instr_scopes; // Beside the kernel's code.
    int dynamic_alignment;
    int64_t registers, instructions, loops; // Of the module so far.
} Parser;

/// Adds to one of the parser's totals, and fails if that passes the limit.
void parser_spend(Parser *parser, int64_t *total, int amount, int limit, const char *what);

// declarations.c: each reads what follows the directive that names the state space.
void parse_registers(Parser *parser);
void parse_parameter(Parser *parser);
void parse_local(Parser *parser);
void parse_shared(Parser *parser);
void parse_global(Parser *parser);

// operands.c
Operand parse_operand(Parser *parser);

// body.c: from the kernel's opening brace to its closing one.
void parse_body(Parser *parser);
void scope_open(Parser *parser);

// flow.c: fills in each instruction's order and the kernel's loops.
void flow_analyze(Parser *parser);

#endif
