/* Reads plain values out of a JSON graph. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "shardplan/base/choice.h"
#include "shardplan/base/text.h"
#include "shardplan/read/json_graph.h"

static struct located child(struct located parent, json_t *json, const char *path)
{
    parent.json = json_is_null(json) ? NULL : json;
    parent.place.path = path;
    return parent;
}

struct located located_member(struct located object, const char *key)
{
    const char *path = object.place.path;
    return child(object, json_object_get(object.json, key),
                 arena_printf(object.parsed->scratch, "%s%s%s", path ? path : "", path ? "." : "", key));
}

struct located located_element(struct located array, size_t index)
{
    return child(array, json_array_get(array.json, index),
                 arena_printf(array.parsed->scratch, "%s[%zu]", array.place.path, index));
}

bool located_fail(struct located value, const char *wanted)
{
    static const char *const kinds[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "a list",  [JSON_STRING] = "a string",
        [JSON_INTEGER] = "a number", [JSON_REAL] = "a number", [JSON_TRUE] = "true",
        [JSON_FALSE] = "false",      [JSON_NULL] = "nothing",
    };
    struct diag *diag = value.parsed->diag;
    return diag_error(diag, value.place, "expected %s, found %s", wanted,
                      kinds[value.json ? json_typeof(value.json) : JSON_NULL]) ||
           diag_hint(diag,
                     "a graph reads {\"instructions\": [{\"name\": \"x\", \"op\": \"parameter\", \"shape\": "
                     "\"f32[8]\"}, ...], \"outputs\": [\"x\"]}; see shardplan-graph(5)");
}

bool is_comment_key(const char *key)
{
    return strcmp(key, "comment") == 0 || strcmp(key, "description") == 0 || key[0] == '_' || key[0] == '$' ||
           strcmp(key, "//") == 0;
}

bool located_object(struct located value, const char *const *keys, int count)
{
    if (!json_is_object(value.json))
        return located_fail(value, "an object");
    const char *key;
    json_t *member;
    json_object_foreach (value.json, key, member) {
        int i = 0;
        while (i < count && strcmp(keys[i], key) != 0)
            i++;
        if (i == count && !is_comment_key(key))
            return diag_error(value.parsed->diag, located_member(value, key).place, "unknown key '%s'",
                              key) ||
                   choice_hint(key, keys, count, value.parsed->diag);
    }
    return true;
}

bool located_string(struct located value, const char **string)
{
    if (!value.json)
        return true;
    if (!json_is_string(value.json))
        return located_fail(value, "a string");
    *string =
        arena_strndup(value.parsed->arena, json_string_value(value.json), json_string_length(value.json));
    return true;
}

bool located_count(struct located value, int least, int *count)
{
    if (!value.json)
        return true;
    double number = json_is_number(value.json) ? json_number_value(value.json) : NAN;
    if (json_string_length(value.json) > 0) {
        char *end;
        number = strtod(json_string_value(value.json), &end);
        number = *end ? NAN : number;
    }
    if (!(number >= least && number <= INT32_MAX && number == floor(number)))
        return located_fail(
            value, arena_printf(value.parsed->scratch, "a whole number from %d to %d", least, INT32_MAX));
    *count = (int)number;
    return true;
}

bool located_bool(struct located value, bool *truth)
{
    if (!value.json)
        return true;
    *truth = json_is_true(value.json);
    return json_is_boolean(value.json) || located_fail(value, "true or false");
}

bool located_texts(struct located value, struct leaf_texts *texts)
{
    bool is_list = json_is_array(value.json);
    for (size_t i = 0; value.json && i < (is_list ? json_array_size(value.json) : 1); i++) {
        const char *text = NULL;
        if (!located_string(is_list ? located_element(value, i) : value, &text))
            return false;
        PUSH(value.parsed->scratch, *texts, text);
    }
    return true;
}

static bool read_spec(struct located value, struct leaf_texts *annotations)
{
    struct text spec = {.arena = value.parsed->arena};
    for (size_t d = 0; d < json_array_size(value.json); d++) {
        struct leaf_texts axes = {0};
        if (!located_texts(located_element(value, d), &axes))
            return false;
        text_printf(&spec, "%s%s", d ? "," : "[", axes.count ? "" : "-");
        for (int i = 0; i < axes.count; i++)
            text_printf(&spec, "%s%s", i ? "*" : "", axes.at[i] ? axes.at[i] : "");
    }
    text_put(&spec, "]");
    PUSH(value.parsed->scratch, *annotations, text_string(&spec));
    return true;
}

bool located_annotations(struct located value, struct leaf_texts *annotations)
{
    if (json_is_array(json_array_get(value.json, 0)))
        return read_spec(value, annotations);
    if (!located_texts(value, annotations))
        return false;
    EACH (annotation, *annotations) {
        *annotation = *annotation ? *annotation + strspn(*annotation, " \t") : NULL;
        if (*annotation && (**annotation == '\0' || !strchr("[<{", **annotation)))
            return diag_error(value.parsed->diag, value.place, "'%s' is not a sharding", *annotation) ||
                   diag_hint(value.parsed->diag,
                             "write one string with an entry for each dimension, such as \"[x,-]\"");
    }
    return true;
}
