#include "measure/plan.h"

#include "base/rng.h"
#include "measure/work.h"
#include "workload/analysis.h"

#include <math.h>
#include <string.h>

// In units of problem_work. On tensor cores, the emulator takes about a second for the larger.
static const double whole_work_limit = 1.5e8, sample_work = 6e8;

enum {
    MOST_TERMS_LOG2 = 32, // The reference takes minutes over one such sum.
    FEWEST_SAMPLES = 2,
    MOST_SAMPLES = 12,
    EDGE_PROBES = 512,
    SCALAR_SLOWDOWN = 8,
    NEARBY_ITEMS = 256,
};

static double kernel_work(const Executable *executable) {
    return fmax(problem_work(executable->problem), executable->padded_work);
}

static double emulated_work(const Executable *executable) {
    bool has_tensor_cores = strstr(executable->ptx, "mma.") != NULL;
    return kernel_work(executable) * (has_tensor_cores ? 1 : SCALAR_SLOWDOWN);
}

// The choices for one kernel. Cluster c does the items c, c + clusters, ...
typedef struct {
    Arena *arena;
    CheckPlan *plan;
    const Executable *executable;
    const Kernel *kernel;
    LaunchPlan *launch;
    int64_t items, clusters;
    uint8_t *chosen; // A bit for each cluster.
    Rng rng;
} Chooser;

static bool find_footprint(Footprint *out, const Chooser *chooser, int64_t item, int tensor,
                           bool writes) {
    *out = (Footprint){0};
    return kernel_footprint(out, chooser->kernel, item,
                            chooser->executable->program->tensors.items[tensor], writes);
}

static int64_t overlap(const Box *a, const Box *b, int rank) {
    Box both;
    for (int dim = 0; dim < rank; dim++) {
        both.lo[dim] = max_i64(a->lo[dim], b->lo[dim]);
        both.hi[dim] = min_i64(a->hi[dim], b->hi[dim]);
    }
    return box_volume(&both, rank);
}

static void add_region(Chooser *chooser, Region region) {
    int rank = chooser->executable->tensors[region.tensor].rank;
    for (int i = chooser->plan->regions.count - 1; i >= 0 && !region.written; i--) {
        const Region *known = &chooser->plan->regions.items[i];
        if (known->tensor == region.tensor && !known->written &&
            overlap(&known->box, &region.box, rank) == box_volume(&region.box, rank))
            return;
    }
    VEC_PUSH(chooser->arena, &chooser->plan->regions, region);
}

static void add_regions(Chooser *chooser, int64_t item) {
    for (int tensor = 0; tensor < chooser->executable->tensor_count; tensor++) {
        Footprint touched;
        for (int writes = 0; writes < 2; writes++)
            if (chooser->executable->tensors[tensor].role != ROLE_SCALAR &&
                find_footprint(&touched, chooser, item, tensor, writes))
                add_region(chooser, (Region){tensor, writes, touched.dense, touched.box});
    }
}

static void choose_item(Chooser *chooser, int64_t item) {
    int64_t cluster = item % chooser->clusters;
    uint8_t bit = (uint8_t)(1U << (cluster % 8));
    if (chooser->chosen[cluster / 8] & bit)
        return;
    chooser->chosen[cluster / 8] |= bit;
    VEC_PUSH(chooser->arena, &chooser->plan->blocks,
             (uint64_t)(cluster * chooser->kernel->launch.cluster));
    chooser->launch->block_count++;
    for (item = cluster; item < chooser->items; item += chooser->clusters)
        add_regions(chooser, item);
}

// Whether the kernel writes any of the tensor. Its first item stands for all.
static bool writes_tensor(const Chooser *chooser, int tensor) {
    Footprint written;
    return find_footprint(&written, chooser, 0, tensor, true);
}

// A bit for each dimension in which the item writes the output's last index.
static unsigned edges_touched(const Chooser *chooser, int64_t item, int output) {
    const Layout *layout = &chooser->executable->tensors[output];
    Footprint written;
    unsigned edges = 0;
    if (find_footprint(&written, chooser, item, output, true))
        for (int dim = 0; dim < layout->rank; dim++)
            edges |= (unsigned)(written.box.hi[dim] == layout->extents[dim] - 1) << dim;
    return edges;
}

// The last item may be padding, and with a rastered grid it need not be the corner.
static int64_t find_last_corner(const Chooser *chooser, int output) {
    unsigned all_edges = (1U << chooser->executable->tensors[output].rank) - 1;
    for (int64_t item = chooser->items - 1; item >= 0; item--)
        if (edges_touched(chooser, item, output) == all_edges)
            return item;
    return chooser->items - 1;
}

static void choose_samples(Chooser *chooser, int output) {
    double cluster_work = emulated_work(chooser->executable) / (double)chooser->clusters;
    int64_t affordable = (int64_t)(sample_work / cluster_work);
    int64_t wanted = max_i64(FEWEST_SAMPLES, min_i64(affordable, MOST_SAMPLES));
    int64_t corner = find_last_corner(chooser, output);
    choose_item(chooser, corner);
    choose_item(chooser, chooser->items - 1);
    choose_item(chooser, 0);

    bool seen[1U << MAX_RANK] = {0};
    seen[edges_touched(chooser, 0, output)] = seen[edges_touched(chooser, corner, output)] = true;
    for (int probe = 0; probe < 2 * EDGE_PROBES && chooser->launch->block_count < wanted; probe++) {
        int64_t item = rng_below(&chooser->rng, chooser->items);
        unsigned edges = edges_touched(chooser, item, output);
        if (!seen[edges] || probe >= EDGE_PROBES)
            choose_item(chooser, item);
        seen[edges] = true;
    }
}

// What a later kernel reads of a tensor that this one writes. Items write disjoint elements, so a
// need is met once dense boxes add up to its volume.
typedef struct {
    Box box;
    int64_t missing;
} Need;

static void offer_item(Chooser *chooser, int64_t item, int tensor, Need *needs, int count) {
    Footprint written;
    if (!find_footprint(&written, chooser, item, tensor, true))
        return;
    for (Need *need = needs; need < needs + count; need++) {
        int64_t shared =
            overlap(&written.box, &need->box, chooser->executable->tensors[tensor].rank);
        if (shared)
            choose_item(chooser, item);
        need->missing -= written.dense ? shared : 0;
    }
}

// Searches outward from where a kernel that walks its tensor in order would write the need.
static bool feed_from_nearby(Chooser *chooser, int tensor, Need need) {
    const Layout *layout = &chooser->executable->tensors[tensor];
    double position = (double)layout_offset(layout, need.box.lo) / (double)layout_elements(layout);
    int64_t start = (int64_t)(position * (double)chooser->items);
    int64_t steps = min_i64(chooser->items, NEARBY_ITEMS);
    for (int64_t step = 0; step < steps && need.missing > 0; step++) {
        int64_t item = floor_mod(start + (step % 2 ? -step / 2 - 1 : step / 2), chooser->items);
        offer_item(chooser, item, tensor, &need, 1);
    }
    return need.missing <= 0 || steps == chooser->items;
}

static void choose_feeders(Chooser *chooser, int tensor, int later_regions) {
    int rank = chooser->executable->tensors[tensor].rank;
    VEC(Need) scattered = {0};
    for (int i = 0; i < later_regions; i++) {
        Region region = chooser->plan->regions.items[i];
        Need need = {region.box, box_volume(&region.box, rank)};
        if (region.tensor == tensor && !region.written && !feed_from_nearby(chooser, tensor, need))
            VEC_PUSH(chooser->arena, &scattered, need);
    }
    for (int64_t item = 0; scattered.count && item < chooser->items; item++)
        offer_item(chooser, item, tensor, scattered.items, scattered.count);
}

static void choose_clusters(Chooser *chooser) {
    int later_regions = chooser->plan->regions.count;
    for (int tensor = 0; tensor < chooser->executable->tensor_count; tensor++) {
        if (!writes_tensor(chooser, tensor))
            continue;
        choose_feeders(chooser, tensor, later_regions);
        if (chooser->executable->tensors[tensor].role == ROLE_OUTPUT)
            choose_samples(chooser, tensor);
    }
}

static void plan_part(CheckPlan *plan, Arena *arena, const Executable *executable) {
    for (int k = executable->launch_count - 1; k >= 0; k--) {
        Chooser chooser = {.arena = arena,
                           .plan = plan,
                           .executable = executable,
                           .kernel = &executable->program->kernels.items[k],
                           .launch = &plan->launches.items[k],
                           .rng = {hash_mix(plan->settings.seed, (uint64_t)k)}};
        chooser.items = kernel_work_items(chooser.kernel);
        chooser.clusters = chooser.launch->clusters ? chooser.launch->clusters : chooser.items;
        chooser.chosen = ARENA_ARRAY(arena, uint8_t, ceil_div(chooser.clusters, 8));
        chooser.launch->first_block = plan->blocks.count;
        choose_clusters(&chooser);
    }
}

static void plan_whole(CheckPlan *plan, Arena *arena, const Executable *executable) {
    for (int i = 0; i < executable->tensor_count; i++) {
        const Layout *layout = &executable->tensors[i];
        if (layout->role != ROLE_SCALAR)
            VEC_PUSH(arena, &plan->regions,
                     (Region){i, layout->role != ROLE_INPUT, true, layout_whole(layout)});
    }
}

static tune_status find_parameter(int *out, const Problem *problem, const char *name, Role role) {
    for (*out = 0; name && *out < problem->parameters.count; ++*out) {
        const Buffer *parameter = problem->parameters.items[*out];
        if (parameter->role == role && strcmp(parameter->name, name) == 0)
            return TUNE_OK;
    }
    return error_set(TUNE_ERR_ARGUMENT, "the workload has no %s tensor '%s'",
                     role == ROLE_INPUT ? "input" : "output", name ? name : "");
}

static tune_status find_in_place(CheckSettings *settings, const Executable *executable,
                                 const CheckOptions *options) {
    TRY(find_parameter(&settings->in_place_output, executable->problem, options->in_place_output,
                       ROLE_OUTPUT));
    TRY(find_parameter(&settings->in_place_input, executable->problem, options->in_place_input,
                       ROLE_INPUT));
    const Layout *output = &executable->tensors[settings->in_place_output];
    const Layout *input = &executable->tensors[settings->in_place_input];
    if (output->type != input->type || output->pitch != input->pitch ||
        memcmp(output->extents, input->extents, sizeof input->extents) != 0)
        return error_set(TUNE_ERR_ARGUMENT,
                         "'%s' and '%s' cannot share a pointer: their types, shapes or pitches "
                         "differ",
                         output->name, input->name);
    return TUNE_OK;
}

static tune_status require_checkable(const Problem *problem) {
    for (int i = 0; i < problem->definitions.count; i++) {
        const Definition *definition = &problem->definitions.items[i];
        if (definition_terms(definition) > INT64_C(1) << MOST_TERMS_LOG2)
            return error_set(TUNE_ERR_ARGUMENT,
                             "'%s' reduces more than 2^%d terms, the limit of what can be checked; "
                             "use a smaller shape",
                             definition->buffer->name, MOST_TERMS_LOG2);
    }
    return TUNE_OK;
}

tune_status plan_check(CheckPlan *out, Arena *arena, const Executable *executable,
                       const CheckOptions *options, bool for_emulator) {
    *out = (CheckPlan){
        .settings = {.seed = options->seed, .in_place_output = -1, .in_place_input = -1}};
    TRY(require_checkable(executable->problem));
    if (options->in_place_output || options->in_place_input)
        TRY(find_in_place(&out->settings, executable, options));
    // Two or three items for each cluster of a persistent kernel: enough to go around its loop and
    // its ring of barriers, and few enough to emulate.
    for (int k = 0; k < executable->launch_count; k++) {
        int64_t items = for_emulator ? executable->launches[k].persistent_items : 0;
        VEC_PUSH(arena, &out->launches, (LaunchPlan){.clusters = ceil_div(2 * items, 5)});
    }
    out->settings.partial =
        for_emulator && executable->program && kernel_work(executable) > whole_work_limit;
    if (out->settings.partial)
        plan_part(out, arena, executable);
    else
        plan_whole(out, arena, executable);
    return TUNE_OK;
}
