/* Whole files in and out. */
#ifndef SHARDPLAN_BASE_FILE_H
#define SHARDPLAN_BASE_FILE_H

#include "shardplan/base/diag.h"

/* After gunzip. */
enum { MAX_FILE_BYTES = 512 << 20 };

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
/* Fails as file_write would if the path's folder is missing, so that no long search is lost to a typing
 * error. */
bool file_check_folder(const char *path, struct diag *diag);

/* Makes any bytes, with a NUL after them, into a source, or says what they are instead. */
bool source_check(struct source *source, struct diag *diag);
/* The line and column of a byte of the text. It scans from the start, so it is for errors only. */
struct place source_place(const struct source *source, const char *at);

/* A file that is too large to hold, read in pieces and not checked as text. */
struct stream {
    const char *name;
    struct gzFile_s *file;
};

bool stream_open(struct stream *stream, const char *path, struct diag *diag);
/* Returns how many bytes it read: fewer than `size` only at the end, and -1 with an error. */
int stream_read(struct stream *stream, char *bytes, int size, struct diag *diag);
void stream_close(struct stream *stream);

#endif
