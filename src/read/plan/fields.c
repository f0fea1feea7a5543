/* Reads the fields of a stored plan's objects. */
#include "shardplan/read/plan_fields.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "shardplan/base/suggest.h"

static const char REMAKE_HINT[] = "see shardplan-plan(5), or make the plan again";

void reader_fail(struct plan_reader *reader, enum status status, const char *at, const char *format, ...)
{
    if (reader->failed)
        return;
    va_list arguments;
    va_start(arguments, format);
    const char *message = arena_vprintf(reader->arena, format, arguments);
    va_end(arguments);
    diag_fail(reader->diag, status, source_place(reader->source, at), "%s", message);
    diag_hint(reader->diag, "%s", REMAKE_HINT);
    reader->failed = true;
}

int reader_line(struct plan_reader *reader, const char *at)
{
    if (!reader->counted || at < reader->counted) {
        reader->counted = reader->source->text;
        reader->line = 1;
    }
    for (const char *end; (end = memchr(reader->counted, '\n', (size_t)(at - reader->counted)));
         reader->line++)
        reader->counted = end + 1;
    reader->counted = at;
    return reader->line;
}

/* The syntax has been checked, so these scanners cannot fail, and need no diag. */
static const char *scan_value(const char *value, struct members *members)
{
    struct scanner scanner = {.buffer = value, .at = value};
    scanner_value(&scanner, members);
    return scanner.at;
}

static const char *next_token(const char *at)
{
    while (*at <= ' ')
        at++;
    return at;
}

const char *value_end(const char *value)
{
    return scan_value(value, NULL);
}

bool value_is(const char *value, const char *string)
{
    if (*value++ != '"')
        return false;
    while (*string && *value == *string)
        value++, string++;
    return !*string && *value == '"';
}

const char *first_element(const char *array)
{
    const char *at = next_token(array + 1);
    return *at == ']' ? NULL : at;
}

const char *element_after(const char *end)
{
    const char *at = next_token(end);
    return *at == ',' ? next_token(at + 1) : NULL;
}

const char *next_element(const char *element)
{
    return element_after(value_end(element));
}

/* NULL if the value is no string, or holds an escape that is not text. */
static const char *value_string(struct arena *arena, const char *value)
{
    if (*value != '"')
        return NULL;
    size_t plain = strcspn(value + 1, "\"\\");
    if (value[plain + 1] == '"')
        return arena_strndup(arena, value + 1, plain);
    size_t length = (size_t)(value_end(value) - value);
    char *string = NEW(arena, char, length);
    json_t *json = json_loadb(value, length, JSON_DECODE_ANY, NULL);
    if (!json)
        return NULL;
    memcpy(string, json_string_value(json), json_string_length(json));
    json_decref(json);
    return string;
}

static void wrong_type(struct plan_reader *reader, const char *value, const char *wanted)
{
    const char *found = *value == '{'   ? "an object"
                        : *value == '[' ? "a list"
                        : *value == '"' ? "a string"
                                        : NULL;
    if (!found)
        found = arena_strndup(reader->arena, value, (size_t)MIN(value_end(value) - value, 40));
    reader_fail(reader, STATUS_BAD_INPUT, value, "expected %s, but found %s", wanted, found);
}

void read_members(struct plan_reader *reader, const char *object, struct members *members)
{
    if (object && *object != '{')
        wrong_type(reader, object, "an object");
    scan_value(object && !reader->failed ? object : "{}", members);
}

const char *member_optional(struct plan_reader *reader, const struct members *members, const char *key)
{
    const char *value = NULL;
    if (members->count > MAX_MEMBERS)
        reader_fail(reader, STATUS_BAD_INPUT, members->object, "an object of a plan has at most %d keys",
                    MAX_MEMBERS);
    for (int i = 0; !reader->failed && i < members->count; i++) {
        if (members->keys[i][1] != *key || !value_is(members->keys[i], key))
            continue;
        if (value)
            reader_fail(reader, STATUS_BAD_INPUT, members->keys[i], "the key '%s' is given twice", key);
        value = members->values[i];
    }
    return value && *value != 'n' && !reader->failed ? value : NULL;
}

const char *member(struct plan_reader *reader, const struct members *members, const char *key)
{
    const char *value = member_optional(reader, members, key);
    if (value || reader->failed)
        return value;
    reader_fail(reader, STATUS_BAD_INPUT, members->object, "this object has no '%s'", key);
    const char *names[MAX_MEMBERS];
    for (int i = 0; i < members->count; i++)
        names[i] = value_is(members->keys[i], key) ? NULL : value_string(reader->arena, members->keys[i]);
    const char *near = suggest(key, names, members->count);
    if (near)
        diag_hint(reader->diag, "it has '%s'; did you mean '%s'?", near, key);
    return NULL;
}

const char *field_array(struct plan_reader *reader, const char *value)
{
    if (value && *value != '[')
        wrong_type(reader, value, "a list");
    return value && !reader->failed ? value : "[]";
}

const char *field_string(struct plan_reader *reader, const char *value)
{
    const char *string = value ? value_string(reader->arena, value) : "";
    if (!string)
        wrong_type(reader, value, "a string of text");
    return string ? string : "";
}

/* A number in quotes is that number. */
double field_number(struct plan_reader *reader, const char *value)
{
    if (!value)
        return 0;
    bool quoted = *value == '"';
    char *end;
    double number = strtod(value + quoted, &end);
    if (end > value + quoted && (!quoted || *end == '"') && isfinite(number))
        return number;
    wrong_type(reader, value, "a number");
    return 0;
}

int64_t field_integer(struct plan_reader *reader, const char *value)
{
    char *end = NULL;
    int64_t plain = value ? strtoll(value, &end, 10) : 0;
    if (!value || (end > value && plain >= 0 && !strchr(".eE", *end)))
        return plain;
    double number = field_number(reader, value);
    if (number >= 0 && number < 0x1p63 && number == floor(number))
        return (int64_t)number;
    wrong_type(reader, value, "a whole number that is not negative");
    return 0;
}

bool field_bool(struct plan_reader *reader, const char *value)
{
    if (value && *value != 't' && *value != 'f')
        wrong_type(reader, value, "true or false");
    return value && *value == 't';
}

/* -1 with an error. `used` gains the axis. */
static int read_axis(struct plan_reader *reader, const char *value, unsigned *used)
{
    const char *name = field_string(reader, value);
    int axis = mesh_find_axis(reader->mesh, name);
    if (axis < 0)
        reader_fail(reader, STATUS_NO, value,
                    "'%s' uses the axis '%s', which the plan's mesh (%s) does not have", reader->subject,
                    name, mesh_text(reader->arena, reader->mesh));
    else if (*used >> axis & 1)
        reader_fail(reader, STATUS_NO, value, "'%s' uses the axis '%s' twice in one spec", reader->subject,
                    name);
    else
        *used |= 1U << axis;
    return reader->failed ? -1 : axis;
}

unsigned field_axes(struct plan_reader *reader, const char *value)
{
    unsigned axes = 0;
    EACH_ELEMENT (name, field_array(reader, value))
        read_axis(reader, name, &axes);
    return axes & mesh_split_axes(reader->mesh);
}

unsigned field_ordered_axes(struct plan_reader *reader, const char *value)
{
    unsigned axes = 0;
    EACH_ELEMENT (name, field_array(reader, value)) {
        unsigned earlier = axes;
        read_axis(reader, name, &axes);
        if (axes != earlier && (axes & ~earlier) < earlier)
            reader_fail(reader, STATUS_NO, value, "a step of '%s' lists its axes out of the mesh's order",
                        reader->subject);
    }
    return axes & mesh_split_axes(reader->mesh);
}

static struct report_spec parse_spec(struct plan_reader *reader, const char *value)
{
    struct report_spec result = {0};
    unsigned used = 0;
    EACH_ELEMENT (dimension, field_array(reader, value)) {
        if (result.rank == MAX_RANK)
            reader_fail(reader, STATUS_NO, value, "a spec of '%s' has more than %d dimensions",
                        reader->subject, MAX_RANK);
        EACH_ELEMENT (name, field_array(reader, dimension)) {
            int axis = read_axis(reader, name, &used);
            if (axis >= 0 && reader->mesh->axes[axis].size > 1)
                result.spec = spec_append(result.spec, result.rank, axis);
        }
        result.rank++;
    }
    return result;
}

struct report_spec field_spec(struct plan_reader *reader, const char *value)
{
    if (!value || reader->failed)
        return (struct report_spec){0};
    void **slot = map_slot(&reader->specs, value, (size_t)(value_end(value) - value));
    if (!*slot) {
        struct report_spec parsed = parse_spec(reader, value);
        *slot = COPY(reader->arena, struct report_spec, &parsed, 1);
    }
    return *(struct report_spec *)*slot;
}
