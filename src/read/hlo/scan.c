/* Scans HLO text. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "shardplan/read/hlo_scan.h"
#include "shardplan/read/pasted.h"

enum { LONGEST_QUOTE = 40 };

struct hlo_scan scan_text(struct arena *arena, struct diag *diag, const char *text, struct place place)
{
    return (struct hlo_scan){.arena = arena, .diag = diag, .at = text, .place = place};
}

struct hlo_scan scan_file(struct arena *arena, struct diag *diag, const char *text, const char *name)
{
    return (struct hlo_scan){arena, diag, text, {.file = name, .line = 1}, text, text};
}

static bool is_space(char c)
{
    return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

static bool is_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '.' || c == '-';
}

/* The end of the comment that starts here; `at` itself if none does. */
static const char *after_comment(const char *at)
{
    if (at[0] != '/' || (at[1] != '/' && at[1] != '*'))
        return at;
    if (at[1] == '/')
        return at + strcspn(at, "\r\n");
    for (at += 2; *at && !(at[0] == '*' && at[1] == '/');)
        at++;
    return *at ? at + 2 : at;
}

char scan_peek(struct hlo_scan *scan)
{
    for (;;) {
        while (is_space(*scan->at))
            scan->at++;
        const char *after = after_comment(scan->at);
        if (after == scan->at)
            return *after;
        scan->at = after;
    }
}

struct place scan_place(struct hlo_scan *scan)
{
    scan_peek(scan);
    if (!scan->counted || scan->at < scan->counted)
        return scan->place;
    for (const char *end; (end = memchr(scan->counted, '\n', (size_t)(scan->at - scan->counted)));) {
        scan->place.line++;
        scan->counted = scan->line_start = end + 1;
    }
    scan->counted = scan->at;
    scan->place.column = (int)(scan->at - scan->line_start) + 1;
    return scan->place;
}

bool scan_take(struct hlo_scan *scan, const char *token)
{
    if (scan_peek(scan) != token[0] || strncmp(scan->at, token, strlen(token)) != 0)
        return false;
    scan->at += strlen(token);
    return true;
}

bool scan_take_word(struct hlo_scan *scan, const char *word)
{
    size_t length = strlen(word);
    return scan_peek(scan) == word[0] && strncmp(scan->at, word, length) == 0 && !is_word(scan->at[length]) &&
           scan_take(scan, word);
}

struct span scan_word(struct hlo_scan *scan)
{
    scan->at += scan_peek(scan) == '%' && is_word(scan->at[1]);
    const char *start = scan->at;
    while (is_word(*scan->at))
        scan->at++;
    return (struct span){start, (size_t)(scan->at - start)};
}

bool scan_fail(struct hlo_scan *scan, const char *wanted)
{
    struct place place = scan_place(scan);
    if (pasted_character(scan->at))
        return diag_error(scan->diag, place, "expected %s, found %s", wanted, pasted_character(scan->at)) ||
               diag_hint(scan->diag, PASTED_HINT);
    if (*scan->at == '\0') {
        diag_error(scan->diag, place, "expected %s, but the text ends", wanted);
    } else {
        int length = 1;
        while ((length < LONGEST_QUOTE && is_word(scan->at[0]) && is_word(scan->at[length])) ||
               (scan->at[length] & 0xc0) == 0x80)
            length++;
        diag_error(scan->diag, place, "expected %s, found '%.*s'", wanted, length, scan->at);
    }
    if (!scan->counted)
        return diag_hint(scan->diag, "shardplan-graph(5) shows how shapes and attributes are written");
    if (*scan->at == '\0')
        return diag_hint(scan->diag, "the file seems cut short; export it again");
    return diag_hint(scan->diag, "HLO text reads: name = f32[8,4] opcode(operand, ...), attribute=value");
}

bool scan_expect(struct hlo_scan *scan, const char *token)
{
    return scan_take(scan, token) || scan_fail(scan, arena_printf(scan->arena, "'%s'", token));
}

bool scan_end(struct hlo_scan *scan)
{
    return scan_peek(scan) == '\0' || scan_fail(scan, "nothing more");
}

bool scan_int(struct hlo_scan *scan, int64_t *number)
{
    bool is_negative = scan_peek(scan) == '-';
    if (!isdigit((unsigned char)scan->at[is_negative]))
        return scan_fail(scan, "an integer");
    char *end;
    errno = 0;
    *number = strtoll(scan->at, &end, 10);
    if (errno == ERANGE)
        return diag_error(scan->diag, scan_place(scan), "a number is too large") ||
               diag_hint(scan->diag, "integers must fit in 64 bits");
    scan->at = end;
    return true;
}

static bool skip_string(struct hlo_scan *scan)
{
    for (scan->at++;; scan->at += 2) {
        scan->at += strcspn(scan->at, "\"\\");
        if (*scan->at == '"')
            return true;
        if (scan->at[0] == '\0' || scan->at[1] == '\0') {
            scan->at += strlen(scan->at);
            return scan_fail(scan, "the end of a string");
        }
    }
}

/* From an opening bracket to its match. */
static bool skip_brackets(struct hlo_scan *scan)
{
    char closers[MAX_NESTING][2];
    for (int depth = 0;; scan->at++) {
        scan->at += strcspn(scan->at, "(){}[]\"/");
        char c = *scan->at;
        if (c == '"') {
            if (!skip_string(scan))
                return false;
        } else if (c == '/') {
            scan->at = MAX(scan->at, after_comment(scan->at) - 1);
        } else if (c == '(' || c == '[' || c == '{') {
            if (depth == MAX_NESTING)
                return refuse_nesting(scan->diag, scan_place(scan), "brackets");
            memcpy(closers[depth++], c == '(' ? ")" : c == '[' ? "]" : "}", 2);
        } else if (depth > 0 && c != closers[depth - 1][0]) {
            return scan_expect(scan, closers[depth - 1]);
        } else if (--depth <= 0) {
            return true;
        }
    }
}

bool scan_value(struct hlo_scan *scan, struct span *value)
{
    scan_peek(scan);
    const char *start = scan->at;
    for (char c; (c = *scan->at) && !is_space(c) && !strchr(",)]}", c) && after_comment(scan->at) == scan->at;
         scan->at++)
        if ((c == '"' && !skip_string(scan)) || (strchr("([{", c) && !skip_brackets(scan)))
            return false;
    *value = (struct span){start, (size_t)(scan->at - start)};
    return value->length > 0 || scan_fail(scan, "a value");
}

bool span_is(struct span span, const char *text)
{
    return strlen(text) == span.length && memcmp(span.at, text, span.length) == 0;
}

const char *span_string(struct arena *arena, struct span span)
{
    return arena_strndup(arena, span.at, span.length);
}

/* After a backslash. XLA escapes as C does, with each byte past ASCII in octal. */
static char unescape(const char **at)
{
    static const char letters[] = "nrt", meanings[] = "\n\r\t";
    if (**at < '0' || **at > '7') {
        const char *plain = (*at)++, *letter = strchr(letters, *plain);
        return *(letter ? &meanings[letter - letters] : plain);
    }
    int code = 0;
    for (int i = 0; i < 3 && **at >= '0' && **at <= '7'; i++)
        code = code * 8 + *(*at)++ - '0';
    return (char)code;
}

const char *span_unquote(struct arena *arena, struct span span)
{
    if (span.length < 2 || span.at[0] != '"' || span.at[span.length - 1] != '"')
        return span_string(arena, span);
    char *string = NEW(arena, char, span.length), *to = string;
    for (const char *at = span.at + 1; at < span.at + span.length - 1; to++)
        if ((*to = *at++) == '\\')
            *to = unescape(&at);
    return string;
}

bool scan_field(struct hlo_scan *scan, struct span *name, struct span *value)
{
    if (!scan_take(scan, "{"))
        scan_take(scan, ",");
    *name = scan_word(scan);
    return name->length > 0 && scan_take(scan, "=") && scan_value(scan, value);
}

const char *field_of(struct arena *arena, const char *text, const char *name)
{
    struct diag ignored = {.arena = arena};
    struct hlo_scan scan = scan_text(arena, &ignored, text ? text : "", NOWHERE);
    for (struct span key, value; scan_field(&scan, &key, &value);)
        if (span_is(key, name))
            return span_unquote(arena, value);
    return NULL;
}
