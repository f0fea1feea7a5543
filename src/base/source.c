/* Checks that a file is text, and finds places in it. */
#include <errno.h>
#include <iconv.h>
#include <string.h>

#include "shardplan/base/file.h"
#include "shardplan/base/token.h"

static const char EXPORT_HINT[] =
    "export the program as text: jax.jit(f).lower(*args).as_text(), or XLA_FLAGS="
    "\"--xla_dump_to=DIR --xla_dump_hlo_as_text\"";
static const char SAVE_HINT[] = "save it as UTF-8, or convert it with iconv";

/* Files that are known by their first bytes. */
static const struct {
    const char *magic, *what, *hint;
} foreign_files[] = {
    {"\xff\xfe", "UTF-16, not UTF-8", SAVE_HINT},
    {"\xfe\xff", "UTF-16, not UTF-8", SAVE_HINT},
    {"ML\xefR", "MLIR bytecode, not text", EXPORT_HINT},
    {"\x28\xb5\x2f\xfd", "compressed with zstd", "pipe it in: zstd -dc FILE | shardplan -"},
    {"PK\x03\x04", "a zip archive, not text", "unpack it, or export the program as StableHLO or HLO text"},
};

/* The first byte that is a NUL or is not UTF-8. */
static const char *end_of_text(const char *text)
{
    /* Programs are tens of megabytes, and nearly always ASCII throughout. */
    while ((signed char)*text > 0)
        text++;
    if (!*text)
        return text;
    iconv_t decoder = iconv_open("UTF-32", "UTF-8");
    if ((intptr_t)decoder == -1)
        out_of_memory();
    char *at = (char *)text, decoded[1 << 14];
    for (size_t left = strlen(text); left > 0;) {
        char *out = decoded;
        size_t room = sizeof decoded;
        if (iconv(decoder, &at, &left, &out, &room) == (size_t)-1 && errno != E2BIG)
            break;
    }
    iconv_close(decoder);
    return at;
}

static bool refuse_bytes(const struct source *source, const char *at, struct diag *diag)
{
    struct place file = {.file = source->name};
    for (int i = 0; i < COUNT(foreign_files); i++)
        if (starts_with(source->text, foreign_files[i].magic))
            return diag_error(diag, file, "the file is %s", foreign_files[i].what) ||
                   diag_hint(diag, "%s", foreign_files[i].hint);
    if (*at == '\0' && at - source->text < 2)
        return diag_error(diag, file, "the file has NUL bytes: it is UTF-16 or binary, not UTF-8") ||
               diag_hint(diag, "%s", SAVE_HINT);
    if (strcspn(source->text, "\x01\x02\x03\x04\x05\x06\x07\x08\x10\x12") < source->length)
        return diag_error(diag, file, "the file is binary (a serialized protobuf, perhaps), not text") ||
               diag_hint(diag, "%s", EXPORT_HINT);
    return diag_error(diag, source_place(source, at), "byte 0x%02x is not UTF-8", (unsigned char)*at) ||
           diag_hint(diag, "%s", SAVE_HINT);
}

bool source_check(struct source *source, struct diag *diag)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (starts_with(source->text, byte_order_mark)) {
        source->text += strlen(byte_order_mark);
        source->length -= strlen(byte_order_mark);
    }
    const char *end = end_of_text(source->text);
    return end == source->text + source->length || refuse_bytes(source, end, diag);
}

struct place source_place(const struct source *source, const char *at)
{
    struct place place = {.file = source->name, .line = 1};
    const char *line = source->text;
    for (const char *end; (end = memchr(line, '\n', (size_t)(at - line))); line = end + 1)
        place.line++;
    place.column = (int)(at - line) + 1;
    return place;
}
