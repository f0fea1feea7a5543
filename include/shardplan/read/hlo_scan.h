/* The words, numbers, strings and types of HLO text, in a file or in one attribute. */
#ifndef SHARDPLAN_READ_HLO_SCAN_H
#define SHARDPLAN_READ_HLO_SCAN_H

#include "shardplan/ops/hlo.h"

struct span {
    const char *at;
    size_t length;
};

struct hlo_scan {
    struct arena *arena;
    struct diag *diag;
    const char *at;
    struct place place;               /* of `counted` in a file; else of the whole text */
    const char *counted, *line_start; /* NULL unless the text is a file */
};

struct hlo_scan scan_text(struct arena *arena, struct diag *diag, const char *text, struct place place);
struct hlo_scan scan_file(struct arena *arena, struct diag *diag, const char *text, const char *name);

/* All of these first skip white space and comments. */

char scan_peek(struct hlo_scan *scan);
struct place scan_place(struct hlo_scan *scan);
/* Takes the token if it is next. */
bool scan_take(struct hlo_scan *scan, const char *token);
bool scan_take_word(struct hlo_scan *scan, const char *word);
/* A name, an opcode or a keyword, without any %; empty if none is next. */
struct span scan_word(struct hlo_scan *scan);

/* These return false after an error that says what was wanted and what was found. */
bool scan_fail(struct hlo_scan *scan, const char *wanted);
bool scan_expect(struct hlo_scan *scan, const char *token);
bool scan_end(struct hlo_scan *scan);
bool scan_int(struct hlo_scan *scan, int64_t *number);
/* Text in which brackets and quotes balance, up to a comma, a space or a closing bracket. */
bool scan_value(struct hlo_scan *scan, struct span *value);
bool scan_type(struct hlo_scan *scan, struct hlo_type *type);

bool span_is(struct span span, const char *text);
const char *span_string(struct arena *arena, struct span span);
/* What a quoted string says; any other text itself. */
const char *span_unquote(struct arena *arena, struct span span);

/* Steps through `{name=value name=value}`, with or without commas. False at the end or at anything else. */
bool scan_field(struct hlo_scan *scan, struct span *name, struct span *value);
/* The unquoted value of one field of such a text, or NULL. */
const char *field_of(struct arena *arena, const char *text, const char *name);

#endif
