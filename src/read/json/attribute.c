/* Writes a JSON value as HLO would, so that both formats have one reader of attributes. */
#include <string.h>

#include "shardplan/base/text.h"
#include "shardplan/read/json_graph.h"

/* How to write a list. The lists within it take the next style, or the last. */
struct style {
    const char *open, *between, *close;
    bool is_last;
};

static const struct style braces[] = {{"{", ",", "}", true}};
static const struct style ranges[] = {{"{", ",", "}", false}, {"[", ":", "]", true}};
static const struct style crossed[] = {{"", "x", "", false}, {"", "_", "", true}};

static bool write_value(struct text *out, struct located value, json_t *json, const struct style *style,
                        int depth)
{
    if (json_is_array(json)) {
        if (depth == MAX_NESTING)
            return refuse_nesting(value.parsed->diag, value.place, "lists");
        text_put(out, style->open);
        for (size_t i = 0; i < json_array_size(json); i++) {
            text_put(out, i ? style->between : "");
            if (!write_value(out, value, json_array_get(json, i), style + !style->is_last, depth + 1))
                return false;
        }
        text_put(out, style->close);
    } else if (json_is_string(json)) {
        text_put(out, json_string_value(json));
    } else if (json_is_integer(json)) {
        text_printf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(json));
    } else if (json_is_real(json)) {
        text_real(out, json_real_value(json));
    } else if (json_is_boolean(json)) {
        text_put(out, json_is_true(json) ? "true" : "false");
    } else {
        value.json = json;
        return located_fail(value, "a number, a string or a list");
    }
    return true;
}

static bool write_window(struct text *out, struct located value)
{
    const char *names[ATTR_COUNT] = {0};
    int count = 0;
    for (; window_fields[count].name; count++)
        names[count] = window_fields[count].name;
    if (!located_object(value, names, count))
        return false;
    for (int i = 0; i < count; i++) {
        struct located field = located_member(value, names[i]);
        if (!field.json || (json_is_array(field.json) && json_array_size(field.json) == 0))
            continue;
        text_printf(out, " %s=", names[i]);
        if (!write_value(out, field, field.json, crossed, 0))
            return false;
    }
    return true;
}

/* Text that goes into a program unread must stay one value there. */
static const char *as_one_value(struct arena *arena, const char *text)
{
    struct diag ignored = {.arena = arena};
    struct hlo_scan scan = scan_text(arena, &ignored, text, NOWHERE);
    struct span value;
    if (scan_value(&scan, &value) && value.length == strlen(text))
        return text;
    struct text quoted = {.arena = arena};
    hlo_quote(&quoted, text);
    return text_string(&quoted);
}

bool located_attribute(struct located value, const struct op_attr *attr, const char **text)
{
    enum attr_form form = attr ? attr->form : FORM_TEXT;
    struct text out = {.arena = value.parsed->scratch};
    if (form == FORM_WINDOW && json_is_object(value.json) ? !write_window(&out, value)
                                                          : !write_value(&out, value, value.json,
                                                                         form == FORM_SLICE     ? ranges
                                                                         : form == FORM_PADDING ? crossed
                                                                                                : braces,
                                                                         0))
        return false;
    *text = form == FORM_TEXT ? as_one_value(out.arena, text_string(&out)) : text_string(&out);
    return true;
}
