#include "cli/report/html.h"

#include "cli/output.h"

const char *html_escape(Arena *arena, const char *text) {
    static const char *const entities[128] = {
        ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['"'] = "&quot;", ['\''] = "&#39;"};
    Text escaped = {.arena = arena};
    for (; text && *text; text++) {
        unsigned char c = (unsigned char)*text;
        if (c < COUNT_OF(entities) && entities[c])
            text_append(&escaped, entities[c]);
        else
            text_append_bytes(&escaped, text, 1);
    }
    return text_string(&escaped);
}

const char *html_class(bool measured) {
    return measured ? SOURCE_MEASURED : SOURCE_ESTIMATED;
}

const char *html_time(Arena *arena, double time_us, bool measured) {
    return arena_printf(arena, "%s%s", measured ? "" : "&asymp;&thinsp;",
                        format_time(arena, time_us));
}

void html_open_card(Text *html, const char *class, const char *title) {
    text_printf(html, "<figure class=\"card %s\"><h3>%s</h3>\n", class, title);
}

void html_close_card(Text *html, const char *caption) {
    text_printf(html, "<figcaption>%s</figcaption></figure>\n", caption);
}

void html_empty_card(Text *html, const char *class, const char *title, const char *why) {
    html_open_card(html, class, title);
    text_printf(html, "<p class=\"empty\">%s</p></figure>\n", why);
}
