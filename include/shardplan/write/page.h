/* An HTML page in one file: fixed markup, style and scripts from src/write/page/, and data as JSON. The
 * scripts put the data into the page as text, never as markup. */
#ifndef SHARDPLAN_WRITE_PAGE_H
#define SHARDPLAN_WRITE_PAGE_H

#include "shardplan/base/file.h"
#include "shardplan/write/table.h"

/* Each is named without its ending. The last has no name. */
extern const struct source page_files[];

/* `body` and `scripts` name such files; the last of `scripts` is NULL. */
void write_page(struct text *out, const char *body, const char *const *scripts, const struct text *json);
/* As data for the scripts' function `table`. */
void put_table(struct text *out, const char *key, struct table table);

#endif
