/* JSON tokens from a stream, for files too large to hold as a tree. Failures set the scanner's diag. */
#ifndef SHARDPLAN_READ_SCANNER_H
#define SHARDPLAN_READ_SCANNER_H

#include "shardplan/base/file.h"

/* Any larger number reads as this. */
#define SCANNER_MOST INT64_C(4000000000000000000)
enum { SCANNER_STRING_BYTES = 1024 };

struct scanner {
    struct stream *stream;
    struct diag *diag;
    const char *hint; /* for every fault of syntax */
    char *buffer, *at, *end;
    bool exhausted;
    int64_t buffer_offset, line_offset; /* in the stream */
    int line;
};

bool scanner_start(struct scanner *scanner, struct arena *arena);
/* Of the next token, if blanks have been skipped. */
struct place scanner_place(const struct scanner *scanner);

/* Each of these skips blanks first. This one moves past `token` if that comes next. */
bool scanner_take(struct scanner *scanner, const char *token);
bool scanner_expect(struct scanner *scanner, const char *token);
bool scanner_expect_end(struct scanner *scanner);
/* Escapes are kept as they are written. */
bool scanner_string(struct scanner *scanner, char text[SCANNER_STRING_BYTES], struct place *place);

struct numbers {
    struct arena *arena;
    int64_t *at;
    int count, capacity;
};

/* These two append whole numbers that are not negative; 1e18 and 5.0 are whole. */
bool scanner_number(struct scanner *scanner, struct numbers *numbers);
bool scanner_number_list(struct scanner *scanner, struct numbers *numbers);

#endif
