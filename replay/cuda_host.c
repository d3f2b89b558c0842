// Writes NAME.c: the runtime, the code of each variant, and the tables and entry points of each
// function. A log's names stay in the header; here parameters are known by their positions.
#include "replay/cuda_header.h"

#include "codegen/backend.h"
#include "measure/pool.h"
#include "replay/cuda_variant.h"
#include "replay/names.h"

#include <inttypes.h>
#include <math.h>

_Static_assert(MAX_DYNAMIC_SIZES == 4 && MAX_TENSOR_MAPS == 8 && TENSOR_MAP_MAX_RANK == 5,
               "the runtime has these too");

static const char runtime[] =
#include "cuda_runtime.inc"
    ;

// The largest value of size `dim` that can be nearest to this variant: up to the geometric mean
// with the next bucket that differs in no other size.
static int64_t reach(const Variant *variant, const Variant *end, int dim) {
    Size own[MAX_DYNAMIC_SIZES], other[MAX_DYNAMIC_SIZES];
    int count = problem_dynamic_sizes(own, variant->problem);
    for (const Variant *later = variant + 1; later < end; later++) {
        problem_dynamic_sizes(other, later->problem);
        int differing = 0;
        for (int i = 0; i < count; i++)
            differing += other[i].value != own[i].value;
        if (differing == 1 && other[dim].value > own[dim].value)
            return (int64_t)ceil(sqrt((double)own[dim].value * (double)other[dim].value));
    }
    return LARGEST_DYNAMIC_SIZE;
}

static void print_bucket(Text *text, int number, const Variant *variant, const Variant *end) {
    Size sizes[MAX_DYNAMIC_SIZES];
    int count = problem_dynamic_sizes(sizes, variant->problem);
    text_append(text, count ? "    {{" : "    {{0}, {0");
    for (int i = 0; i < count; i++)
        text_printf(text, "%s%" PRId64, i ? ", " : "", sizes[i].value);
    for (int i = 0; i < count; i++)
        text_printf(text, "%s%" PRId64, i ? ", " : "}, {", reach(variant, end, i));
    text_printf(text, "}, &tunert_image%d, tunert_workspace%d, tunert_enqueue%d},\n", number,
                number, number);
}

// `first` is the number of the function's first variant, and serves as its own.
static void print_tables(Text *text, int first, const Function *function) {
    const Variant *variants = function->variants.items;
    Text targets = {.arena = text->arena};
    int target_count = 0;
    text_printf(text, "static const TunertBucket tunert_buckets%d[] = {\n", first);
    for (int begin = 0, end = 0; begin < function->variants.count; begin = end, target_count++) {
        const Target *target = variants[begin].target;
        while (end < function->variants.count && variants[end].target == target)
            end++;
        for (int i = begin; i < end; i++)
            print_bucket(text, first + i, &variants[i], variants + end);
        text_printf(&targets, "    {%d, %d, \"%s\", %d, &tunert_buckets%d[%d]},\n", target->sm,
                    target->sm_count, target_device_name(target), end - begin, first, begin);
    }
    text_printf(text,
                "};\nstatic const TunertTarget tunert_targets%d[] = {\n%s};\n"
                "static const TunertFunction tunert_function%d = {\"",
                first, text_string(&targets), first);
    for (int i = 0; i < function->problem->parameters.count; i++)
        text_append(text, function->problem->parameters.items[i]->role == ROLE_SCALAR ? "s" : "p");
    text_printf(text, "\", %d, %d, tunert_targets%d};\n\n", variants->program.sizes.count,
                target_count, first);
}

static void print_entry_point(Text *text, int number, const Function *function, EntryPoint entry) {
    int parameters = function->problem->parameters.count;
    int sizes = function->variants.items->program.sizes.count;
    const char **names = ARENA_ARRAY(text->arena, const char *, parameters + sizes);
    for (int i = 0; i < parameters + sizes; i++)
        names[i] = arena_printf(text->arena, "argument%d", i);
    cuda_prototype(text, function, entry, names);
    text_append(text,
                sizes ? " {\n    const int64_t sizes[] = {" : " {\n    const int64_t sizes[] = {0");
    for (int i = 0; i < sizes; i++)
        text_printf(text, "%s%s", i ? ", " : "", names[parameters + i]);
    if (entry == ENTRY_WORKSPACE_BYTES) {
        text_printf(text,
                    "};\n    return tunert_workspace_bytes(&tunert_function%d, sizes);\n}\n\n",
                    number);
        return;
    }
    text_append(text, "};\n    const uint64_t arguments[] = {");
    for (int i = 0; i < parameters; i++) {
        text_append(text, i ? ", " : "");
        if (function->problem->parameters.items[i]->role == ROLE_SCALAR)
            text_printf(text, "tunert_bits(&%s, sizeof %s)", names[i], names[i]);
        else
            text_append(text, names[i]);
    }
    text_printf(
        text,
        "};\n    return tunert_call(&tunert_function%d, stream, arguments, sizes, %s);\n}\n\n",
        number, entry == ENTRY_PLAIN ? "0, NULL" : "workspace, &workspace_bytes");
}

static tune_status print_function(Text *text, int first, const Function *function, Pool *pool,
                                  Compilation *const *compilations) {
    for (int i = 0; i < function->variants.count; i++) {
        const Variant *variant = &function->variants.items[i];
        const char *title =
            arena_printf(text->arena, "%s%s for %s", function->name,
                         sizes_suffix(text->arena, variant->problem, true), variant->target->name);
        Image image;
        tune_status status = pool_wait(&image, text->arena, pool, compilations[first + i]);
        if (status != TUNE_OK)
            return error_set(status, "cannot compile %s: %s", title, error_message());
        text_printf(text, "// %s\n", title);
        cuda_variant(text, first + i, variant, &image);
    }
    print_tables(text, first, function);
    for (EntryPoint entry = 0; entry < ENTRY_POINTS; entry++)
        print_entry_point(text, first, function, entry);
    return TUNE_OK;
}

static tune_status print_source(Text *text, const Library *library, Pool *pool) {
    Arena *arena = text->arena;
    VEC(Compilation *) compilations = {0};
    for (int i = 0; i < library->functions.count; i++) {
        for (int k = 0; k < library->functions.items[i].variants.count; k++) {
            const Variant *variant = &library->functions.items[i].variants.items[k];
            const char *source = backend_source(arena, &variant->program, variant->target);
            VEC_PUSH(arena, &compilations, pool_submit(pool, source, variant->target));
        }
    }
    text_printf(text,
                "// Generated by `tune replay`, of tune " TUNE_VERSION ". Do not edit.\n"
                "#include \"%s.h\"\n\n#define TUNERT_IMAGES %d\n#define TUNERT_LARGEST_SIZE %d\n\n"
                "%s\n#pragma GCC diagnostic ignored \"-Woverlength-strings\"\n\n",
                library->name, compilations.count, LARGEST_DYNAMIC_SIZE, runtime);
    for (int i = 0, first = 0; first < compilations.count; i++) {
        TRY(print_function(text, first, &library->functions.items[i], pool, compilations.items));
        first += library->functions.items[i].variants.count;
    }
    text_printf(text, "CUresult %s" SUFFIX_UNLOAD "(void) {\n    return tunert_unload();\n}\n",
                library->name);
    return TUNE_OK;
}

tune_status write_cuda_host(OutputFiles *out, Arena *arena, const Library *library, int jobs) {
    *out = (OutputFiles){0};
    Pool *pool;
    TRY(pool_open(&pool, jobs));
    Text source = {.arena = arena};
    tune_status status = print_source(&source, library, pool);
    pool_close(pool);
    VEC_PUSH(arena, out,
             (OutputFile){arena_printf(arena, "%s.h", library->name), cuda_header(arena, library)});
    VEC_PUSH(arena, out,
             (OutputFile){arena_printf(arena, "%s.c", library->name), text_string(&source)});
    return status;
}
