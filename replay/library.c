// Decides where each kernel of a library comes from, and rebuilds it.
#include "replay/library.h"

#include "replay/catalogue.h"
#include "replay/names.h"
#include "replay/stale.h"
#include "search/tuner.h"

#include <string.h>

#define DEFAULT_TARGET "h100"

typedef VEC(const Target *) Targets;
typedef VEC(const Problem *) Buckets;

typedef struct {
    Arena *arena;
    const LibraryRequest *request;
    Catalogue catalogue;
    Library *library;
    bool for_cpu;
} Builder;

static void report(Builder *self, FindingKind kind, const Variant *variant, const char *message) {
    RecordKey key = {.workload = variant->problem->name,
                     .shape = problem_shape(self->arena, variant->problem),
                     .target = variant->target->name};
    VEC_PUSH(self->arena, &self->library->findings, (Finding){kind, key, message});
}

static tune_status lower(Variant *variant, Arena *arena, const char *schedule) {
    Pipeline pipeline;
    TRY(postproc_bind(&pipeline, variant->target, NULL));
    const char *rejected_by;
    tune_status status = schedule_lower(&variant->program, &rejected_by, arena, variant->problem,
                                        &pipeline, schedule, "schedule");
    if (status == TUNE_ERR_REJECTED)
        return error_set(status, "rejected by %s: %s", rejected_by, error_message());
    return status;
}

tune_status variant_blame(tune_status status, Arena *arena, const Variant *variant) {
    return error_set(status, "%s (%s) for %s: %s", variant->problem->name,
                     problem_shape(arena, variant->problem), variant->target->name,
                     error_message());
}

// Whether it was tuned with just the sizes dynamic that are so now.
static bool is_as_tuned(Arena *arena, const Entry *entry) {
    const char *now = problem_dynamic(arena, entry->problem), *then = entry->key.dynamic;
    return strcmp(now ? now : "", then ? then : "") == 0;
}

static const char *how_tuned(Arena *arena, const Entry *entry) {
    return entry->key.dynamic ? arena_printf(arena, "with --dynamic %s", entry->key.dynamic)
                              : "without --dynamic";
}

// The one that serves a bucket on a target, or NULL.
static const Entry *find_entry(Arena *arena, const Family *family, const Problem *bucket,
                               const char *target) {
    const Entry *found = NULL;
    for (int i = 0; i < family->entries.count; i++) {
        const Entry *entry = family->entries.items[i];
        if (strcmp(entry->target->name, target) == 0 &&
            bucket_compare(entry->problem, bucket) == 0 && (!found || is_as_tuned(arena, entry)))
            found = entry;
    }
    return found;
}

// The schedule may be another target's, or have been tuned with other dynamic sizes.
static tune_status rebuild(Builder *self, Variant *variant, const Entry *entry) {
    Arena *arena = self->arena;
    TRY(lower(variant, arena, entry->record.schedule));
    bool measured = strcmp(entry->record.source, SOURCE_MEASURED) == 0;
    if (!measured)
        report(self, FINDING_ESTIMATED, variant,
               "a model chose this kernel, and no GPU has timed it; search on the GPU");
    const char *staleness = record_staleness(arena, &entry->record, entry->target);
    if (staleness)
        report(self, FINDING_STALE, variant,
               arena_printf(arena, "%s; `tune remeasure` times the leaders again", staleness));
    if (entry->target != variant->target) {
        variant->origin = "borrowed";
        report(self, FINDING_NOTE, variant,
               arena_printf(arena, "borrowed from %s, and checked again", entry->target->name));
        return TUNE_OK;
    }
    variant->origin = measured ? SOURCE_MEASURED : SOURCE_ESTIMATED;
    variant->time_us = entry->record.time_us;
    variant->needs_check = !is_as_tuned(arena, entry);
    if (variant->needs_check)
        report(self, FINDING_NOTE, variant,
               arena_printf(arena, "tuned %s, so it is rebuilt for %s sizes and checked again",
                            how_tuned(arena, entry),
                            variant->program.sizes.count ? "these dynamic" : "fixed"));
    return TUNE_OK;
}

static tune_status pick(Builder *self, Variant *variant, FindingKind kind, const char *why) {
    Record record;
    TRY(tuner_pick(
        &record, self->arena,
        &(Tuning){.problem = variant->problem, .target = variant->target, .rules = rules_apply}));
    variant->origin = "model";
    report(self, kind, variant,
           arena_printf(self->arena, "%s, so this is the performance model's pick", why));
    return lower(variant, self->arena, record.schedule);
}

// A record that does not lower gives way to the pick if something explains that.
static tune_status take_record(Builder *self, Variant *variant, const Entry *entry) {
    Arena *arena = self->arena;
    tune_status status = rebuild(self, variant, entry);
    if (status == TUNE_OK)
        return TUNE_OK;
    const char *cause = arena_strdup(arena, error_message());
    bool as_tuned = is_as_tuned(arena, entry);
    const char *excuse = as_tuned ? record_staleness(arena, &entry->record, entry->target)
                                  : arena_printf(arena, "tuned %s", how_tuned(arena, entry));
    if (!excuse)
        return error_set(status, "%s", cause);
    return pick(self, variant, as_tuned ? FINDING_STALE : FINDING_MISSING,
                arena_printf(arena, "the record was %s and cannot serve (%s)", excuse, cause));
}

// Says what the log has instead, which is most often what was meant.
static const char *explain_miss(const Builder *self, const Family *family, const Target *target) {
    const char *miss = "the log has no record for it";
    for (int i = 0; i < family->entries.count && !self->request->lender; i++) {
        const Target *other = family->entries.items[i]->target;
        if (other != target && other->cpu == target->cpu)
            return arena_printf(self->arena, "%s (--borrow %s takes that target's)", miss,
                                other->name);
    }
    if (family->entries.count || !self->catalogue.entries.count)
        return miss;
    return arena_printf(self->arena, "%s (it has other shapes, such as --shape %s)", miss,
                        self->catalogue.entries.items->key.shape);
}

static tune_status fill(Builder *self, Variant *variant, const Family *family) {
    const Target *lender = self->request->lender;
    const Entry *entry = find_entry(self->arena, family, variant->problem, variant->target->name);
    if (entry)
        return take_record(self, variant, entry);
    entry = lender ? find_entry(self->arena, family, variant->problem, lender->name) : NULL;
    if (!entry)
        return pick(self, variant, FINDING_MISSING, explain_miss(self, family, variant->target));
    tune_status status = rebuild(self, variant, entry);
    if (status != TUNE_OK)
        return error_set(status, "cannot borrow from %s: %s", lender->name, error_message());
    return TUNE_OK;
}

// A target's own buckets. One with no record has those of all targets, or else the problem asked.
static Buckets list_buckets(Arena *arena, const Family *family, const Target *target) {
    const Entry *const *entries = family->entries.items;
    bool has_own = false;
    for (int i = 0; i < family->entries.count; i++)
        has_own |= entries[i]->target == target;
    Buckets buckets = {0};
    for (int i = 0; i < family->entries.count; i++)
        if ((!has_own || entries[i]->target == target) &&
            (!buckets.count ||
             bucket_compare(buckets.items[buckets.count - 1], entries[i]->problem) != 0))
            VEC_PUSH(arena, &buckets, entries[i]->problem);
    if (buckets.count == 0)
        VEC_PUSH(arena, &buckets, family->problem);
    return buckets;
}

static tune_status add_target(Builder *self, Function *function, const Family *family,
                              const Target *target) {
    Buckets buckets = list_buckets(self->arena, family, target);
    for (int i = 0; i < buckets.count; i++) {
        Variant variant = {target, buckets.items[i], .needs_check = true};
        tune_status status = fill(self, &variant, family);
        if (status != TUNE_OK)
            return variant_blame(status, self->arena, &variant);
        VEC_PUSH(self->arena, &function->variants, variant);
    }
    return TUNE_OK;
}

// Keeps them distinct, and in the order of their names.
static void include_target(Targets *targets, Builder *self, const Target *target) {
    int at = 0;
    while (at < targets->count && strcmp(targets->items[at]->name, target->name) < 0)
        at++;
    if (target->cpu != self->for_cpu || (at < targets->count && targets->items[at] == target))
        return;
    VEC_PUSH(self->arena, targets, target);
    memmove(targets->items + at + 1, targets->items + at,
            sizeof target * (size_t)(targets->count - 1 - at));
    targets->items[at] = target;
}

// A problem that the log lacks gets the targets of its workload's other shapes.
static tune_status list_targets(Targets *out, Builder *self, const Family *family) {
    Catalogue *catalogue = &self->catalogue;
    *out = (Targets){0};
    for (int i = 0; i < self->request->targets.count; i++)
        include_target(out, self, catalogue_target(catalogue, &self->request->targets.items[i]));
    if (out->count)
        return TUNE_OK;
    for (int i = 0; i < family->entries.count; i++)
        include_target(out, self, family->entries.items[i]->target);
    if (family->entries.count)
        return TUNE_OK;
    for (int i = 0; i < catalogue->entries.count; i++)
        include_target(out, self, catalogue->entries.items[i].target);
    if (out->count)
        return TUNE_OK;
    Target usual;
    TRY(target_find(&usual, DEFAULT_TARGET));
    include_target(out, self, catalogue_target(catalogue, &usual));
    return TUNE_OK;
}

static tune_status add_function(Builder *self, const Family *family) {
    Targets targets;
    TRY(list_targets(&targets, self, family));
    Function function = {.problem = family->problem};
    for (int i = 0; i < targets.count; i++)
        TRY(add_target(self, &function, family, targets.items[i]));
    if (targets.count)
        VEC_PUSH(self->arena, &self->library->functions, function);
    for (int i = 0; i < family->entries.count && !self->request->targets.count; i++) {
        const Entry *entry = family->entries.items[i];
        if (entry->target->cpu != self->for_cpu)
            report(self, FINDING_NOTE, &(Variant){entry->target, entry->problem},
                   "left out; --target cpu replays it");
    }
    return TUNE_OK;
}

// Code for the cpu has other signatures, so a library is for it or for GPUs.
static tune_status choose_kind(Builder *self) {
    const LibraryRequest *request = self->request;
    const Catalogue *catalogue = &self->catalogue;
    int cpus = 0, all = request->targets.count;
    for (int i = 0; i < all; i++)
        cpus += request->targets.items[i].cpu;
    if (cpus && cpus < all)
        return error_set(TUNE_ERR_ARGUMENT, "replay the cpu apart from the GPUs");
    for (int i = 0; i < catalogue->families.count && !request->targets.count; i++)
        for (int k = 0; k < catalogue->families.items[i].entries.count; k++, all++)
            cpus += catalogue->families.items[i].entries.items[k]->target->cpu;
    if (all == 0)
        for (; all < catalogue->entries.count; all++)
            cpus += catalogue->entries.items[all].target->cpu;
    self->for_cpu = cpus && cpus == all;
    return TUNE_OK;
}

tune_status library_build(Library *out, Arena *arena, Database *records,
                          const LibraryRequest *request) {
    *out = (Library){.name = request->name};
    TRY(library_check_name(request->name));
    Builder self = {.arena = arena, .request = request, .library = out};
    TRY(catalogue_open(&self.catalogue, arena, records, request));
    TRY(choose_kind(&self));
    for (int i = 0; i < self.catalogue.families.count; i++)
        TRY(add_function(&self, &self.catalogue.families.items[i]));
    library_name_functions(out, arena);
    return TUNE_OK;
}
