// The shape of a kernel's control flow. Instructions are put in reverse postorder, where a join
// comes after both of its sides wherever the compiler placed them, so that running the least order
// first makes diverged lanes meet again. An edge to an earlier order closes a loop.
#include "emulator/ptx/parser.h"

enum { MAX_LOOPS = 1024 }; // Each takes a byte for every instruction.

typedef struct {
    const Kernel *kernel;
    int *postorder; // Of the reachable instructions.
    int count;
} Flow;

static int successor_count(const Instr *instr) {
    return instr->target_count + (instr->guard || !(instr->flags & FLAG_ENDS_PATH));
}

/// A forward jump is listed first: it tends to leave a loop, and what is searched first is ordered
/// last.
static int successor(const Kernel *kernel, int index, int which) {
    const Instr *instr = &kernel->code.items[index];
    return which < instr->target_count ? instr->targets[which] : index + 1;
}

static Flow search_depth_first(const Kernel *kernel, Arena *arena) {
    int size = kernel->code.count, depth = 1;
    Flow flow = {kernel, ARENA_ARRAY(arena, int, size)};
    int *stack = ARENA_ARRAY(arena, int, size), *next_edge = ARENA_ARRAY(arena, int, size);
    bool *seen = ARENA_ARRAY(arena, bool, size);
    seen[0] = true;
    while (depth > 0) {
        int top = stack[depth - 1];
        if (next_edge[top] == successor_count(&kernel->code.items[top])) {
            flow.postorder[flow.count++] = top;
            depth--;
            continue;
        }
        int next = successor(kernel, top, next_edge[top]++);
        if (!seen[next]) {
            seen[next] = true;
            stack[depth++] = next;
        }
    }
    return flow;
}

static bool leads_into(const Kernel *kernel, int index, int header, const bool *contains) {
    for (int i = 0; i < successor_count(&kernel->code.items[index]); i++) {
        int next = successor(kernel, index, i);
        if (next == header || contains[next])
            return true;
    }
    return false;
}

/// The instructions from the header's order on that can return to it without leaving that range.
static Loop find_loop(const Flow *flow, Arena *arena, int header) {
    const Kernel *kernel = flow->kernel;
    bool *contains = ARENA_ARRAY(arena, bool, kernel->code.count);
    int size = 0, candidates = flow->count - kernel->code.items[header].order;
    for (int before = -1; size != before;) {
        before = size;
        for (int i = 0; i < candidates; i++) {
            int index = flow->postorder[i];
            if (!contains[index] && leads_into(kernel, index, header, contains)) {
                contains[index] = true;
                size++;
            }
        }
    }
    return (Loop){size, contains};
}

void flow_analyze(Parser *parser) {
    Kernel *kernel = parser->kernel;
    Arena *arena = parser->arena;
    Flow flow = search_depth_first(kernel, arena);
    Instr *code = kernel->code.items;
    for (int i = 0; i < flow.count; i++)
        code[flow.postorder[i]].order = flow.count - 1 - i;
    bool *is_header = ARENA_ARRAY(arena, bool, kernel->code.count);
    for (int i = 0; i < flow.count; i++) {
        int index = flow.postorder[i];
        for (int edge = 0; edge < successor_count(&code[index]); edge++) {
            int next = successor(kernel, index, edge);
            if (code[next].order > code[index].order || is_header[next])
                continue;
            is_header[next] = true;
            parser_spend(parser, &parser->loops, 1, MAX_LOOPS, "loops");
            VEC_PUSH(arena, &kernel->loops, find_loop(&flow, arena, next));
        }
    }
}
