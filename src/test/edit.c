/* Edits and inspects the text of plans and other results. */
#include "shardplan/test/edit.h"

#include <string.h>

#include "shardplan/base/text.h"

const char *with_quotes(const char *text)
{
    char *copy = arena_printf(test_arena, "%s", text);
    for (char *at = copy; (at = strchr(at, '`'));)
        *at = '"';
    return copy;
}

static char *next_line(const char **text)
{
    size_t length = strcspn(*text, "\n");
    length += (*text)[length] == '\n';
    *text += length;
    return arena_strndup(test_arena, *text - length, length);
}

const char *edited(const char *text, const char *anchor, const char *old, const char *new)
{
    anchor = with_quotes(anchor);
    old = with_quotes(old);
    struct text out = {.arena = test_arena};
    bool found = false;
    while (*text) {
        const char *line = next_line(&text);
        bool is_anchored = strstr(line, anchor);
        for (const char *at; is_anchored && (at = strstr(line, old)); line = at + strlen(old)) {
            text_printf(&out, "%.*s%s", (int)(at - line), line, with_quotes(new));
            found = true;
        }
        text_put(&out, line);
    }
    ck_assert_msg(found, "no line with %s has %s", anchor, old);
    return text_string(&out);
}

const char *without_line(const char *text, const char *anchor)
{
    const char *start = strstr(text, with_quotes(anchor));
    ck_assert_msg(start != NULL, "no line has %s", anchor);
    while (start > text && start[-1] != '\n')
        start--;
    return arena_printf(test_arena, "%.*s%s", (int)(start - text), text, start + strcspn(start, "\n"));
}

int count_occurrences(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}
