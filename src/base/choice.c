/* Matches a typed word against a list of names. */
#include "shardplan/base/choice.h"

#include <ctype.h>
#include <string.h>

#include "shardplan/base/suggest.h"
#include "shardplan/base/text.h"

static bool same_word(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "-_");
        b += strspn(b, "-_");
        if (tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return false;
        if (!*a)
            return true;
    }
}

int choice_find(const char *typed, const char *const *names, int count)
{
    for (int i = 0; i < count; i++)
        if (names[i] && same_word(typed, names[i]))
            return i;
    return -1;
}

bool choice_hint(const char *typed, const char *const *names, int count, struct diag *diag)
{
    const char *near = suggest(typed, names, count);
    if (near)
        return diag_hint(diag, "did you mean '%s'?", near);
    struct text list = {.arena = diag->arena};
    for (int i = 0; i < count; i++)
        if (names[i])
            text_printf(&list, "%s%s", list.length ? ", " : "", names[i]);
    return diag_hint(diag, "use one of: %s", text_string(&list));
}

int choice_parse(const char *what, const char *typed, const char *const *names, int count, struct place place,
                 struct diag *diag)
{
    int found = choice_find(typed, names, count);
    if (found < 0) {
        diag_error(diag, place, "unknown %s '%.80s'", what, typed);
        choice_hint(typed, names, count, diag);
    }
    return found;
}

char *trimmed(struct arena *arena, const char *text, size_t length)
{
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    for (; length && isspace((unsigned char)*text); length--)
        text++;
    return arena_strndup(arena, text, length);
}
