// A toy compiler. It fuses an expression of three vectors into one workload, tunes that unless
// toy_compiler.db has a record, and launches the kernel at a length that it was not tuned for.
//   toy_compiler "x y * z + relu"
#include "device.h"

#include <tune.h>

enum { VECTORS = 3, LENGTH = 1000, MOST_NODES = 32 };

typedef struct Node {
    char op; // 'x', 'y', 'z', '+', '-', '*', or 'r' for relu.
    const struct Node *lhs, *rhs;
} Node;

static const Node *parse_postfix(char *text) {
    static Node nodes[MOST_NODES];
    const Node *stack[MOST_NODES];
    int count = 0, depth = 0;
    for (char *word = strtok(text, " "); word; word = strtok(NULL, " ")) {
        int operands = strcmp(word, "relu") == 0 ? 1 : strchr("+-*", *word) ? 2 : 0;
        if (operands != 1 && (word[1] || !strchr("xyz+-*", *word)))
            fail(word, "the words are x, y, z, +, -, * and relu");
        if (depth < operands || count == MOST_NODES)
            fail(word, "too few operands, or too many words");
        depth -= operands;
        nodes[count] = (Node){*word, operands > 0 ? stack[depth] : NULL,
                              operands > 1 ? stack[depth + 1] : NULL};
        stack[depth++] = &nodes[count++];
    }
    if (depth != 1)
        fail("the expression", "it must leave one value");
    return stack[0];
}

static char *emit(char *out, const Node *node) {
    if (!node->lhs)
        return out + sprintf(out, "%c[i]", node->op);
    out = emit(out + sprintf(out, node->rhs ? "(" : "max(0.0, "), node->lhs);
    if (node->rhs)
        out = emit(out + sprintf(out, " %c ", node->op), node->rhs);
    return out + sprintf(out, ")");
}

static float interpret(const Node *node, int i) {
    if (!node->lhs)
        return (float)sample(node->op - 'x', i);
    float a = interpret(node->lhs, i);
    if (!node->rhs)
        return a > 0 ? a : 0;
    float b = interpret(node->rhs, i);
    return node->op == '+' ? a + b : node->op == '-' ? a - b : a * b;
}

static tune_problem *lower(const Node *root) {
    char source[1024] = "size N = 1048576\ninput x[N]: f32\ninput y[N]: f32\ninput z[N]: f32\n"
                        "output out[i < N] = ";
    emit(source + strlen(source), root);
    printf("%s\n", source);
    tune_problem_options options = TUNE_PROBLEM_INIT;
    options.workload = "fused";
    options.source = source;
    options.dynamic = "N";
    tune_problem *problem;
    TUNE(tune_problem_open(&problem, &options));
    return problem;
}

static const tune_record *look_up_or_tune(tune_context *context, const tune_problem *problem) {
    const tune_record *best;
    tune_status status = tune_best(&best, context, problem);
    if (status != TUNE_ERR_NOT_FOUND) {
        TUNE(status);
        printf("Found a record");
        return best;
    }
    tune_search_options options = TUNE_SEARCH_INIT;
    options.trials = 50;
    options.seconds = 30;
    const tune_summary *summary;
    TUNE(tune_search(&summary, context, problem, &options));
    printf("Tuned in %lld trials", (long long)summary->trials);
    return summary->best;
}

static void run(float *out, tune_kernel *kernel) {
    CUstream stream = open_device();
    const void *arguments[VECTORS + 1];
    for (int vector = 0; vector < VECTORS; vector++) {
        float values[LENGTH];
        for (int i = 0; i < LENGTH; i++)
            values[i] = (float)sample(vector, i);
        arguments[vector] = as_pointer(upload(values, sizeof values));
    }
    CUdeviceptr result;
    CUDA(cuMemAlloc(&result, LENGTH * sizeof *out));
    arguments[VECTORS] = as_pointer(result);

    tune_launcher *launcher;
    TUNE(tune_launcher_open(&launcher, kernel));
    tune_launch_options launch = TUNE_LAUNCH_INIT;
    launch.stream = stream;
    launch.arguments = arguments;
    launch.argument_count = VECTORS + 1;
    launch.sizes = (const int64_t[]){LENGTH};
    TUNE(tune_launch(launcher, &launch));
    download(out, result, LENGTH * sizeof *out, stream);
    tune_launcher_close(launcher);
}

int main(int argc, char **argv) {
    const Node *root = parse_postfix(argc > 1 ? argv[1] : (char[]){"x y * z + relu"});
    tune_problem *problem = lower(root);
    tune_context_options options = TUNE_CONTEXT_INIT;
    options.db_path = "toy_compiler.db";
    tune_context *context;
    TUNE(tune_context_open(&context, &options));
    const tune_record *best = look_up_or_tune(context, problem);
    printf(": %.1f us, %s\n", best->time_us, best->measured ? "measured" : "estimated");

    tune_kernel *kernel;
    TUNE(tune_kernel_open(&kernel, context, problem, best->schedule));
    float out[LENGTH];
    run(out, kernel);
    tune_kernel_close(kernel);
    tune_context_close(context);
    tune_problem_close(problem);

    for (int i = 0; i < LENGTH; i++)
        if (out[i] != interpret(root, i))
            fail("the kernel", "it disagrees with the interpreter");
    printf("All %d results are right.\n", LENGTH);
    return 0;
}
