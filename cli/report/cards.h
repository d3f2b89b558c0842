// The parts of a problem's section. Each appends one card.
#ifndef TUNE_CLI_REPORT_CARDS_H
#define TUNE_CLI_REPORT_CARDS_H

#include "cli/report/html.h"
#include "cli/report/study.h"

void card_progress(Text *html, const Study *study);
/// With the other problems of the same target in the background.
void card_roofline(Text *html, const Subject *subject, const Subjects *all);
void card_predictions(Text *html, const Study *study);
void card_decisions(Text *html, const Study *study);
void card_losses(Text *html, const Study *study);

#endif
