// Pieces of the page. Text from the database reaches it only through html_escape.
#ifndef TUNE_CLI_REPORT_HTML_H
#define TUNE_CLI_REPORT_HTML_H

#include "base/text.h"

#include <stdbool.h>

/// Safe between tags and in a quoted attribute. NULL gives "".
const char *html_escape(Arena *arena, const char *text);
/// The class that gives measurements and estimates their different looks.
const char *html_class(bool measured);
/// With a sign in front if it is an estimate.
const char *html_time(Arena *arena, double time_us, bool measured);

/// `title` and `caption` are markup.
void html_open_card(Text *html, const char *class, const char *title);
void html_close_card(Text *html, const char *caption);
/// A whole card that has nothing to show, and says why.
void html_empty_card(Text *html, const char *class, const char *title, const char *why);

#endif
