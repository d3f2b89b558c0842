#include "cli/report/page.h"

#include "cli/output.h"
#include "cli/report/cards.h"

#include <math.h>

enum { MOST_SECTIONS = 200, MOST_OPEN_SECTIONS = 3 };

static const char style[] = {
#include "report_style.inc"
    0};

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

static void append_head(Text *html, const char *db_name, const Subjects *subjects) {
    const char *name = html_escape(html->arena, db_name);
    int64_t trials = 0;
    for (int i = 0; i < subjects->count; i++)
        trials += subjects->items[i].stored_trials;
    text_printf(html,
                "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                "<title>tune report: %s</title>\n<style>\n%s</style>\n</head>\n<body>\n"
                "<header><div><h1>tune report</h1><p>%s &middot; %d problem%s &middot; "
                "%lld trial%s</p></div>\n"
                "<p class=\"legend\"><span class=\"badge measured\">measured</span> timed on a "
                "device <span class=\"badge estimated\">estimated</span> by a model, never "
                "timed</p></header>\n",
                name, style, name, subjects->count, plural(subjects->count), (long long)trials,
                plural(trials));
}

static const char *badge(Arena *arena, const Subject *subject) {
    const char *class = html_class(subject_is_measured(subject));
    return subject->best.schedule
               ? arena_printf(arena, "<span class=\"badge %s\">%s</span>", class, class)
               : "<span class=\"badge\">no checked record</span>";
}

static const char *shape_text(Arena *arena, const RecordKey *key) {
    return arena_printf(arena, "%s%s%s", html_escape(arena, key->shape),
                        key->dynamic ? " &middot; dynamic " : "", html_escape(arena, key->dynamic));
}

static const char *rate_text(Arena *arena, double rate) {
    return arena_printf(arena, "%.*f", rate < 1 ? 3 : rate < 100 ? 1 : 0, rate);
}

static void append_overview_row(Text *html, const Subject *subject, int index) {
    Arena *arena = html->arena;
    const RecordKey *key = &subject->key;
    const char *name = html_escape(arena, key->workload);
    if (index < MOST_SECTIONS)
        name = arena_printf(arena, "<a href=\"#p%d\">%s</a>", index + 1, name);
    text_printf(html, "<tr><td>%s</td><td><code>%s</code></td><td>%s</td><td class=\"n\">%lld</td>",
                name, shape_text(arena, key), html_escape(arena, key->target),
                (long long)subject->stored_trials);
    if (subject->best.schedule) {
        bool measured = subject_is_measured(subject);
        const char *class = html_class(measured);
        double share = subject_roofline_share(subject), time_us = subject->best.time_us;
        text_printf(html,
                    "<td class=\"n %s\">%s</td><td class=\"n %s\">%s</td><td><span class=\"bar\">"
                    "<i class=\"%s\" style=\"width:%.0f%%\"></i></span> %s</td>",
                    class, html_time(arena, time_us, measured), class,
                    rate_text(arena, key->flops / time_us / 1e6), class, 100 * fmin(share, 1),
                    share > 0 ? arena_printf(arena, "%.0f%%", 100 * share) : "");
    } else {
        text_append(html, "<td colspan=\"3\"></td>");
    }
    text_printf(html, "<td>%s</td></tr>\n", badge(arena, subject));
}

static void append_overview(Text *html, const Subjects *subjects) {
    text_append(html, "<div class=\"card overview\"><table>\n<tr><th>workload</th><th>shape</th>"
                      "<th>target</th><th class=\"n\">trials</th><th class=\"n\">best time</th>"
                      "<th class=\"n\">TFLOP/s</th><th>of the roofline</th><th></th></tr>\n");
    for (int i = 0; i < subjects->count; i++)
        append_overview_row(html, &subjects->items[i], i);
    text_append(html, "</table></div>\n");
    if (subjects->count > MOST_SECTIONS)
        text_printf(html,
                    "<p>The first %d have a section below. <code>--workload</code>, "
                    "<code>--shape</code> and <code>--target</code> select others.</p>\n",
                    MOST_SECTIONS);
}

static void append_tile(Text *html, const char *label, const char *class, const char *figure,
                        const char *detail) {
    text_printf(html, "<div><dt>%s</dt><dd class=\"%s\">%s</dd><dd><small>%s</small></dd></div>\n",
                label, class, figure, detail);
}

static void append_tiles(Text *html, const Study *study) {
    Arena *arena = html->arena;
    const Subject *subject = study->subject;
    const Record *best = &subject->best;
    const char *class = html_class(study->measured);
    double share = subject_roofline_share(subject);
    RateUnit unit = subject_rate_unit(subject);
    int64_t others = subject->stored_trials - study->trials;
    text_append(html, "<dl class=\"tiles\">\n");
    append_tile(html, "Best time", class, html_time(arena, best->time_us, study->measured),
                study->measured ? html_escape(arena, best->device) : "estimated, not measured");
    append_tile(
        html, unit.name, class,
        rate_text(arena, subject->key.flops / best->time_us * 1e6 / unit.flops_per_s),
        arena_printf(arena, "%s GB/s", rate_text(arena, subject->key.bytes / best->time_us / 1e3)));
    if (share > 0)
        append_tile(html, "Of the roofline", class, arena_printf(arena, "%.0f%%", 100 * share),
                    html_escape(arena, best->timing));
    append_tile(html, "Trials", "", arena_printf(arena, "%d", study->trials),
                others > 0
                    ? arena_printf(arena, "and %lld of another source or device", (long long)others)
                    : "");
    append_tile(html, "Checked on", "", html_escape(arena, best->checked_on),
                best->registers
                    ? arena_printf(arena, "%lld registers, %s shared", (long long)best->registers,
                                   format_bytes(arena, (double)best->shared_bytes))
                    : "");
    text_append(html, "</dl>\n");
}

static void append_listing(Text *html, const char *class, const char *title, const char *code) {
    html_open_card(html, class, title);
    text_printf(html, "<pre>%s</pre></figure>\n", html_escape(html->arena, code));
}

static void append_winner(Text *html, const Study *study) {
    static const char source_title[] = "The winner's source";
    const Subject *subject = study->subject;
    append_listing(html, "third", "The winner's schedule", subject->best.schedule);
    if (study->source)
        append_listing(html, "most", source_title, study->source);
    else
        html_empty_card(html, "most", source_title, html_escape(html->arena, study->why_no_source));
}

// The anchor is inside, so that following a link opens the section.
static void append_section(Text *html, const Study *study, const Subjects *all, int index) {
    Arena *arena = html->arena;
    const Subject *subject = study->subject;
    text_printf(html,
                "<details%s><summary><h2>%s</h2><code>%s</code><span>%s</span>%s</summary>\n"
                "<section id=\"p%d\">\n",
                index == 0 || all->count <= MOST_OPEN_SECTIONS ? " open" : "",
                html_escape(arena, subject->key.workload), shape_text(arena, &subject->key),
                html_escape(arena, subject->key.target), badge(arena, subject), index + 1);
    if (subject->best.schedule)
        append_tiles(html, study);
    card_progress(html, study);
    card_roofline(html, subject, all);
    card_predictions(html, study);
    card_decisions(html, study);
    card_losses(html, study);
    if (subject->best.schedule)
        append_winner(html, study);
    append_listing(html, "wide", "Workload", subject->key.definition);
    text_append(html, "</section></details>\n");
}

// One problem's trials are in memory at a time.
static tune_status write_section(Text *html, Database *db, const Subjects *all, int index) {
    Text section = {arena_new()};
    Study study;
    tune_status status = study_read(&study, section.arena, db, &all->items[index]);
    if (status == TUNE_OK) {
        append_section(&section, &study, all, index);
        text_append(html, text_string(&section));
    }
    arena_free(section.arena);
    return status;
}

tune_status page_write(Text *html, Database *db, const char *db_name, const Subjects *subjects) {
    append_head(html, db_name, subjects);
    if (subjects->count > 1)
        append_overview(html, subjects);
    for (int i = 0; i < subjects->count && i < MOST_SECTIONS; i++)
        TRY(write_section(html, db, subjects, i));
    text_printf(html, "<footer>tune %s</footer>\n</body>\n</html>\n", tune_version());
    return TUNE_OK;
}
