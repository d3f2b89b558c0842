// tune search, and its closing summary.
#include "cli/output.h"
#include "cli/progress.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *name, *explanation;
} stops[] = {
    [TUNE_STOP_TRIALS] = {"trials", NULL},
    [TUNE_STOP_TIME] = {"time", "the time was up"},
    [TUNE_STOP_EXHAUSTED] = {"exhausted", "the space is exhausted: it has no more candidates"},
    [TUNE_STOP_STALLED] = {"stalled", "the space seems exhausted: no new candidate turns up"},
    [TUNE_STOP_CANCELLED] = {"interrupted", "interrupted; the same command goes on from here"},
};

static void add_reasons(json_t *counts, json_t *examples, const tune_reason *reason) {
    for (; reason; reason = reason->next) {
        json_set_integer(counts, reason->name, reason->count);
        json_set_text(examples, reason->name, reason->example);
    }
}

static void describe_losses(json_t *object, const tune_summary *summary) {
    json_t *rejected = json_object(), *refused = json_object(), *examples = json_object();
    json_t *failed = json_pack("{si si si}", "compile", 0, "wrong_result", 0, "device", 0);
    add_reasons(rejected, examples, summary->rejected);
    add_reasons(refused, examples, summary->refused);
    add_reasons(failed, examples, summary->failed);
    json_object_update_new(object, json_pack("{so so so so}", "rejected", rejected, "refused",
                                             refused, "failed", failed, "examples", examples));
}

static void describe_summary(const Cli *cli, const tune_summary *summary) {
    json_set_integer(cli->json, "trials", summary->trials);
    json_set_integer(cli->json, "earlier_trials", summary->earlier_trials);
    json_set_text(cli->json, "stopped", stops[summary->stop].name);
    json_set_real(cli->json, "seconds", summary->seconds);
    describe_losses(cli->json, summary);
    json_t *best = summary->best ? json_object() : json_null();
    if (summary->best)
        json_describe_record(best, &cli->problem->key, summary->best);
    json_object_set_new(cli->json, "best", best);
    if (summary->best && summary->library_time_us > 0)
        json_object_set_new(cli->json, "cublaslt",
                            json_pack("{sf sf}", "time_us", summary->library_time_us, "ratio",
                                      summary->library_time_us / summary->best->time_us));
}

static void print_reasons(const char *heading, const tune_reason *first,
                          const tune_reason *second) {
    if (!first && !second)
        return;
    print_heading("%s", heading);
    const tune_reason *lists[] = {first, second};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const tune_reason *reason = lists[i]; reason; reason = reason->next)
            printf("%7lld  %s\n%9sfor example: %.*s\n", (long long)reason->count, reason->name, "",
                   (int)strcspn(reason->example, "\n"), reason->example);
    putchar('\n');
}

static void print_trials(const Cli *cli, const tune_summary *summary) {
    const char *earlier = summary->earlier_trials ? arena_printf(cli->arena, " (%lld found done)",
                                                                 (long long)summary->earlier_trials)
                                                  : "";
    print_field("trials", "%lld %s%s in %s, stored in %s", (long long)summary->trials,
                summary->device ? "measured" : "estimated", earlier,
                format_seconds(cli->arena, summary->seconds), cli->args.db);
    if (stops[summary->stop].explanation)
        print_field("stopped", "%s", stops[summary->stop].explanation);
}

static const char *explain_estimates(const Cli *cli, const tune_summary *summary) {
    const char *target = cli->problem->target.name;
    if (summary->other_gpu)
        return arena_printf(
            cli->arena,
            "This machine's %s differs from the target %s, so this search's times are "
            "estimates.\nWith --target auto, it measures on that GPU.",
            summary->other_gpu, target);
    return arena_printf(cli->arena,
                        "No %s GPU was found, so this search's times are estimates.\n"
                        "On one, the same command measures them.",
                        target);
}

// The long parts come first, so that the result is what stays on the screen.
static void print_summary(const Cli *cli, const tune_summary *summary) {
    const tune_record *best = summary->best;
    if (best) {
        print_heading("Best schedule");
        print_lines(NULL, best->schedule);
        putchar('\n');
    }
    print_reasons("Rejected", summary->rejected, summary->refused);
    print_reasons("Failed", summary->failed, NULL);
    print_problem(cli);
    if (best)
        print_record(cli, best);
    if (best && summary->library_time_us > 0)
        print_field("cuBLASLt", "%s beside it: the winner has %.2f times its speed",
                    format_time(cli->arena, summary->library_time_us),
                    summary->library_time_us / best->time_us);
    print_trials(cli, summary);
    if (!summary->device)
        printf("\n%s\n", explain_estimates(cli, summary));
    if (best)
        printf("\nNext: %s\n", format_command(cli, "show", " --as cuda"));
}

// What a person who reads only standard error must still learn.
static void print_caveats(const Cli *cli, const tune_summary *summary) {
    if (stops[summary->stop].explanation)
        print_notice(cli, "Stopped after %lld trials: %s.", (long long)summary->trials,
                     stops[summary->stop].explanation);
    if (!summary->device)
        print_notice(cli, "%s", explain_estimates(cli, summary));
}

tune_status command_search(Cli *cli) {
    ProgressLine line = {0};
    tune_search_options options = TUNE_SEARCH_INIT;
    options.trials = cli->args.trials;
    options.seconds = cli->args.seconds;
    options.seed = cli->args.seed;
    options.strategy = cli->args.given[OPTION_STRATEGY];
    options.progress = cli->args.given[OPTION_QUIET] ? NULL : progress_show;
    options.cancelled = cli_interrupted;
    options.user = &line;
    cli_defer_interrupt();
    const tune_summary *summary;
    tune_status status = tune_search(&summary, cli->context, cli->problem, &options);
    progress_clear(&line);
    if (summary && cli->json) {
        describe_summary(cli, summary);
        print_caveats(cli, summary);
    } else if (summary) {
        print_summary(cli, summary);
    }
    return status;
}
