// The two bar lists: which decisions mattered, and why candidates were lost.
#include "cli/report/cards.h"
#include "cli/report/statistics.h"

#include <string.h>

enum { SHOWN_DECISIONS = 6, SHOWN_CHOICES = 6, LEAST_SAMPLES = 8, EXAMPLE_BYTES = 400 };

// All three texts are markup.
static void append_bar(Text *html, const char *name, const char *class, double length,
                       const char *figure, const char *detail) {
    text_printf(html,
                "<li><code>%s</code><span class=\"bar\"><i class=\"%s\" style=\"width:%.1f%%\"></i>"
                "</span><b>%s</b><small>%s</small></li>\n",
                name, class, 100 * length, figure, detail);
}

static const char *describe_choices(Arena *arena, const Decision *decision, double best_us) {
    Text text = {.arena = arena};
    for (int i = 0; i < decision->choices.count && i < SHOWN_CHOICES; i++) {
        const Choice *choice = &decision->choices.items[i];
        double ratio = choice->best_us / best_us;
        text_printf(&text, "<span class=\"chip%s\"><b>%lld</b> %s</span>", ratio > 1 ? "" : " best",
                    (long long)choice->value,
                    ratio <= 1  ? "best"
                    : ratio < 2 ? arena_printf(arena, "+%.*f%%", ratio < 1.1, 100 * (ratio - 1))
                                : arena_printf(arena, "&times;%.1f", ratio));
    }
    return text_string(&text);
}

void card_decisions(Text *html, const Study *study) {
    static const char title[] = "Which decisions mattered";
    Arena *arena = html->arena;
    Decisions decisions = {0};
    if (study->samples.count >= LEAST_SAMPLES)
        decisions = weigh_decisions(arena, &study->samples);
    if (decisions.count == 0) {
        html_empty_card(html, "half", title, "The trials are too few, or too alike, to tell.");
        return;
    }
    double best_us = time_quantile(arena, &study->samples, 0);
    html_open_card(html, "half", title);
    text_append(html, "<ul>\n");
    for (int i = 0; i < decisions.count && i < SHOWN_DECISIONS; i++) {
        const Decision *decision = &decisions.items[i];
        append_bar(html, html_escape(arena, decision->name), html_class(study->measured),
                   decision->weight, arena_printf(arena, "%.0f%%", 100 * decision->weight),
                   describe_choices(arena, decision, best_us));
    }
    text_append(html, "</ul>\n");
    html_close_card(html, arena_printf(arena,
                                       "How much of the ranking by %s time each decision explains "
                                       "alone, and the best trial with each of its values.",
                                       html_class(study->measured)));
}

static const char *first_line(Arena *arena, const char *text) {
    size_t length = strcspn(text, "\n");
    if (length > EXAMPLE_BYTES)
        for (length = EXAMPLE_BYTES; length > 0 && (text[length] & 0xC0) == 0x80;)
            length--; // Not in the middle of a character.
    return arena_strndup(arena, text, length);
}

void card_losses(Text *html, const Study *study) {
    static const char title[] = "Reasons for rejections and failures";
    Arena *arena = html->arena;
    if (study->losses.count == 0) {
        html_empty_card(html, "half", title, "None is stored.");
        return;
    }
    int64_t most = 1;
    for (int i = 0; i < study->losses.count; i++)
        most = max_i64(most, study->losses.items[i].count);
    html_open_card(html, "half", title);
    text_append(html, "<ul>\n");
    for (int i = 0; i < study->losses.count; i++) {
        const tune_reason *loss = &study->losses.items[i];
        append_bar(html, html_escape(arena, loss->name), "loss", (double)loss->count / (double)most,
                   arena_printf(arena, "%lld", (long long)loss->count),
                   html_escape(arena, first_line(arena, loss->example)));
    }
    text_append(html, "</ul>\n");
    html_close_card(html, "Candidates that came to nothing, with an example of each kind.");
}
