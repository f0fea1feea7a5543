/* Whole files in and out. */
#ifndef SHARDPLAN_BASE_FILE_H
#define SHARDPLAN_BASE_FILE_H

#include "shardplan/base/diag.h"

/* Valid UTF-8 with no byte order mark and no NUL but the one after `length` bytes. CRLF is left as it is. */
struct source {
    const char *name; /* for messages */
    const char *text;
    size_t length;
};

/* Reads a path or "-", gzipped or not. */
bool file_read(struct arena *arena, const char *path, struct source *source, struct diag *diag);
/* Writes to a path, whole or not at all; NULL and "-" mean standard output. */
bool file_write(const char *path, const char *bytes, size_t length, struct diag *diag);

/* The line and column of a byte of the text. It scans from the start, so it is for errors only. */
struct place source_place(const struct source *source, const char *at);

#endif
