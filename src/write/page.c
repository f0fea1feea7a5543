/* Puts an HTML page together from its fixed parts and its data. */
#include "shardplan/write/page.h"

#include <assert.h>
#include <string.h>

#include "shardplan/write/json.h"

static const char *page_file(const char *name)
{
    const struct source *file = page_files;
    while (file->name && strcmp(file->name, name) != 0)
        file++;
    assert(file->name);
    return file->text;
}

/* In JSON a < can only be within a string, where an escape keeps it from ending the script element. */
static void put_inert(struct text *out, const char *json)
{
    for (const char *bracket; (bracket = strchr(json, '<')); json = bracket + 1) {
        text_append(out, json, (size_t)(bracket - json));
        text_put(out, "\\u003c");
    }
    text_put(out, json);
}

void write_page(struct text *out, const char *body, const char *const *scripts, const struct text *json)
{
    text_printf(out,
                "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n%s<style>\n%s</style>\n</head>\n<body>\n%s",
                page_file("head"), page_file("style"), page_file(body));
    text_put(out, "<script type=\"application/json\" id=\"data\">\n");
    put_inert(out, text_string(json));
    text_put(out, "</script>\n<script>\n\"use strict\";\n");
    text_put(out, page_file("common"));
    for (; *scripts; scripts++)
        text_put(out, page_file(*scripts));
    text_put(out, "</script>\n</body>\n</html>\n");
}

void put_table(struct text *out, const char *key, struct table table)
{
    put_line(out, 0);
    put_raw(out, key, "{");
    put_string(out, "alignment", table.alignment);
    put_raw(out, "rows", "[");
    EACH (row, table.rows) {
        put_raw(out, NULL, "[");
        for (int column = 0; table.alignment[column]; column++)
            put_string(out, NULL, row->cells[column]);
        text_put(out, "]");
    }
    text_put(out, "]}");
}
