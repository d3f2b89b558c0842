#include "postproc/postproc.h"

#include "base/suggest.h"
#include "postproc/passes.h"

#include <string.h>

#define POSTPROC(name, meaning)                                                                    \
    { {#name, meaning}, postproc_##name }

static const struct {
    PostprocInfo info;
    void (*apply)(Lowering *lowering);
} postprocs[] = {
    POSTPROC(legalize_bf16_compute, "computes in f32 where the target has no bf16"),
    POSTPROC(bind_free_loops, "gives a kernel with no bindings a thread for each element"),
    POSTPROC(plan_launch, "reads the grid and the block off the bound loops"),
    POSTPROC(verify_launch, "rejects too many threads, blocks, or blocks in a cluster"),
    POSTPROC(tensorize, "makes mma.sync with its ldmatrix, and wgmma"),
    POSTPROC(verify_matrix, "checks each matrix instruction against the table"),
    POSTPROC(follow_fragments, "has an epilogue follow the accumulators' layout; makes stmatrix"),
    POSTPROC(lower_bulk_copies, "makes TMA copies, their multicast and their tensor maps"),
    POSTPROC(distribute, "spreads unbound loops that store to memory over the threads"),
    POSTPROC(combine_threads, "makes reductions across a warp and a block"),
    POSTPROC(verify_narrow_vectors, "rejects odd vectors of 8-bit and 4-bit floats"),
    POSTPROC(vectorize, "makes wide loads and stores, and cp.async"),
    POSTPROC(disallow_async_strided_copy, "rejects strided, misaligned and odd-sized async copies"),
    POSTPROC(pack_pairs, "reaches the instructions that work on two or four lanes"),
    POSTPROC(persist, "has each block loop over its share of the tiles"),
    POSTPROC(pipeline_copies, "fills slots of shared memory and registers ahead of their use"),
    POSTPROC(pipeline_bulk_loads, "runs TMA loads through a ring of slots on mbarriers"),
    POSTPROC(complete_copies, "waits for unpipelined cp.async; adds proxy fences"),
    POSTPROC(specialize, "splits the kernel between a producer and its consumers"),
    POSTPROC(legalize_e2m1, "stores e2m1 two to a byte"),
    POSTPROC(legalize_bf16_storage, "stores bf16 as u16 where the target has no bf16"),
    POSTPROC(plan_shared, "lays out shared memory, reusing what is dead"),
    POSTPROC(insert_barriers, "orders the threads' accesses to shared memory"),
    POSTPROC(lower_bindings, "replaces bound loops by the thread's and the block's index"),
    POSTPROC(tidy_loops, "removes unit loops; unrolls loops over registers"),
    POSTPROC(budget_registers, "chooses the blocks per SM, and the values of setmaxnreg"),
    POSTPROC(list_parameters, "lists the tensors that the kernel takes"),
    POSTPROC(verify_gpu_limits,
             "rejects too much shared memory, registers or code, and bad vectors"),
};

const PostprocInfo *postproc_at(size_t index) {
    return index < COUNT_OF(postprocs) ? &postprocs[index].info : NULL;
}

tune_status postproc_bind(Pipeline *out, const Target *target, const char *last) {
    if (!target)
        return error_set(TUNE_ERR_ARGUMENT, "the postprocessors need a target to be bound to");
    *out = (Pipeline){target, COUNT_OF(postprocs)};
    if (!last)
        return TUNE_OK;
    Suggestion nearest = {.typed = last};
    for (out->count = 1; out->count <= COUNT_OF(postprocs); out->count++) {
        if (strcmp(postprocs[out->count - 1].info.name, last) == 0)
            return TUNE_OK;
        suggest_consider(&nearest, postprocs[out->count - 1].info.name);
    }
    const char *hint = suggest_hint(&nearest);
    return error_set(TUNE_ERR_ARGUMENT, "unknown postprocessor '%s'%s", last,
                     hint[0] ? hint : "; `tune list postprocs` shows them");
}

void postproc_reject(Lowering *lowering, const char *format, ...) {
    if (lowering->status != TUNE_OK)
        return;
    va_list arguments;
    va_start(arguments, format);
    lowering->status =
        error_set(TUNE_ERR_REJECTED, "%s", arena_vprintf(lowering->arena, format, arguments));
    va_end(arguments);
}

tune_status postproc_run(const Pipeline *pipeline, Program *program, const char **rejected_by) {
    for (size_t i = 0; i < pipeline->count; i++) {
        for (int k = 0; k < program->kernels.count; k++) {
            Lowering lowering = {program->arena, pipeline->target, program,
                                 &program->kernels.items[k]};
            postprocs[i].apply(&lowering);
            if (lowering.status != TUNE_OK) {
                *rejected_by = postprocs[i].info.name;
                return lowering.status;
            }
        }
    }
    return TUNE_OK;
}
