#include "shardplan/base/diag.h"

#include <ctype.h>

#include "shardplan/base/text.h"

#undef diag_error
#undef diag_fail
#undef diag_hint

static const char *keep(struct diag *diag, const char *string)
{
    return string ? arena_printf(diag->arena, "%s", string) : NULL;
}

/* Strings are copied, because the arena of the stage that failed may be gone when they are printed. */
PRINTF(4, 0)
static void record(struct diag *diag, enum status status, struct place place, const char *format,
                   va_list arguments)
{
    diag->hint_is_late = diag->status != STATUS_DONE;
    if (diag->hint_is_late)
        return;
    diag->message = arena_vprintf(diag->arena, format, arguments);
    diag->place = (struct place){keep(diag, place.file), place.line, place.column, keep(diag, place.path)};
    diag->status = status;
}

bool diag_error(struct diag *diag, struct place place, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(diag, STATUS_BAD_INPUT, place, format, arguments);
    va_end(arguments);
    return false;
}

bool diag_fail(struct diag *diag, enum status status, struct place place, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(diag, status, place, format, arguments);
    va_end(arguments);
    return false;
}

bool diag_hint(struct diag *diag, const char *format, ...)
{
    if (diag->hint_is_late)
        return false;
    va_list arguments;
    va_start(arguments, format);
    diag->hint = arena_vprintf(diag->arena, format, arguments);
    va_end(arguments);
    return false;
}

bool diag_take_error(struct diag *diag, const struct diag *other)
{
    if (diag->status == STATUS_DONE)
        diag->details = keep(diag, other->details);
    return diag_fail(diag, other->status, other->place, "%s", other->message) ||
           (other->hint && diag_hint(diag, "%s", other->hint));
}

void diag_warn(struct diag *diag, const char *code, const char *value, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *message = arena_vprintf(diag->arena, format, arguments);
    va_end(arguments);
    PUSH(diag->arena, diag->warnings, (struct warning){keep(diag, code), message, keep(diag, value)});
}

const char *one_line(struct arena *arena, const char *text)
{
    struct text line = {.arena = arena};
    for (; *text; text++) {
        if (*text == '\n')
            text_put(&line, "\\n");
        else
            text_append(&line, iscntrl((unsigned char)*text) && *text != '\t' ? "?" : text, 1);
    }
    return text_string(&line);
}
