// The report: one page that needs no script, no font and no other file.
#ifndef TUNE_CLI_REPORT_PAGE_H
#define TUNE_CLI_REPORT_PAGE_H

#include "base/text.h"
#include "cli/report/study.h"

/// `db` may be NULL if there are no subjects. `db_name` is for the heading.
tune_status page_write(Text *html, Database *db, const char *db_name, const Subjects *subjects);

#endif
