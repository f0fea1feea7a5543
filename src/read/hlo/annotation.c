/* Reads what an HLO instruction carries beside its meaning: labels, source lines, shardings and rules. */
#include <string.h>

#include "shardplan/base/text.h"
#include "shardplan/base/token.h"
#include "shardplan/read/hlo.h"

struct annotator {
    struct hlo_reader *reader;
    struct arena *arena, *scratch;
    struct statement *statement;
    const char *sharding, *unspecified_dims;
    bool has_shardy_annotations;
    struct diag ignored; /* what we cannot read of an annotation is left out */
};

static struct hlo_scan scan_leniently(struct annotator *a, const char *text)
{
    return scan_text(a->scratch, &a->ignored, text, NOWHERE);
}

static void read_metadata(struct annotator *a, const char *text)
{
    struct statement *s = a->statement;
    struct hlo_scan scan = scan_leniently(a, text);
    for (struct span name, value; scan_field(&scan, &name, &value);) {
        if (span_is(name, "op_name") && value.length > 2 && s->labels.count == 0)
            PUSH(a->scratch, s->labels, span_unquote(a->arena, value));
        else if (span_is(name, "source_file"))
            s->user_source.file = span_unquote(a->arena, value);
        else if (span_is(name, "source_line"))
            s->user_source.line = hlo_id(value.at);
        else if (span_is(name, "stack_frame_id") && hlo_id(value.at) > 0 &&
                 hlo_id(value.at) <= a->reader->frames.count)
            s->user_source = a->reader->frames.at[hlo_id(value.at) - 1];
    }
}

/* Any mesh but the graph's is spelled out in place of its symbol. */
static const char *on_its_mesh(struct annotator *a, const char *sharding)
{
    const char *symbol = sharding + strlen("<@");
    size_t length = strcspn(symbol, ", >");
    if (map_get(&a->reader->empty_meshes, symbol, length))
        return NULL;
    const char *other = map_get(&a->reader->other_meshes, symbol, length);
    return other ? arena_printf(a->arena, "<mesh<%s>%s", other, symbol + length) : sharding;
}

/* Finds each `<@mesh, [...]>` of a Shardy attribute. One on an empty mesh, or an inline one, counts as none.
 */
static void read_shardy_annotations(struct annotator *a, const char *text, struct leaf_texts *annotations)
{
    const char *list = strstr(text, "<[");
    for (const char *at = list ? list + 2 : text; (at = strchr(at, '<'));) {
        const char *start = at;
        int depth = 0;
        for (bool is_quoted = false; *at && (at == start || depth > 0); at++) {
            is_quoted ^= *at == '"';
            depth += is_quoted ? 0 : (*at == '<') - (*at == '>');
        }
        bool is_named = start[1] == '@';
        PUSH(a->scratch, *annotations,
             is_named ? on_its_mesh(a, arena_strndup(a->arena, start, (size_t)(at - start))) : NULL);
        a->has_shardy_annotations |= is_named && annotations == &a->statement->annotations;
    }
}

static void keep(struct annotator *a, const char *name, const char *text, struct place place)
{
    PUSH(a->scratch, a->statement->attributes, (struct attribute){name, text, place});
}

/* Shardy's attributes are used up here: a program that kept them could not go through GSPMD. */
static void read_frontend_attributes(struct annotator *a, struct attribute attribute)
{
    struct statement *s = a->statement;
    struct text others = {.arena = a->scratch};
    struct hlo_scan scan = scan_leniently(a, attribute.text);
    for (struct span name, value; scan_field(&scan, &name, &value);) {
        const char *text = span_unquote(a->scratch, value);
        if (span_is(name, "xla.sdy.sharding") || span_is(name, "xla.sdy.out_shardings"))
            read_shardy_annotations(a, text, &s->annotations);
        else if (span_is(name, "xla.sdy.in_shardings"))
            read_shardy_annotations(a, text, &s->operand_annotations);
        else if (span_is(name, "xla.sdy.sharding_rule"))
            s->rule_text = span_unquote(a->arena, value);
        else if (span_is(name, "xla.sdy.sharding_group_id"))
            s->sharding_group = text;
        else if (span_is(name, "num_batch_dims") && s->op == OP_CUSTOM_CALL)
            keep(a, "num_batch_dims", text, attribute.place);
        else if (!starts_with(name.at, "xla.sdy."))
            text_printf(&others, "%s%.*s", others.length ? "," : "", (int)(value.at + value.length - name.at),
                        name.at);
    }
    if (others.length > 0)
        keep(a, "frontend_attributes", arena_printf(a->scratch, "{%s}", text_string(&others)),
             attribute.place);
}

/* It belongs to a custom call; on other ops it is a compiler's note, which a plan would make stale. */
static void read_backend_config(struct annotator *a, struct attribute attribute)
{
    enum op op = a->statement->op;
    const char *trips = op == OP_WHILE ? strstr(attribute.text, "known_trip_count") : NULL;
    const char *open = strstr(attribute.text, "unspecified_dims=[");
    if (trips) {
        trips += strcspn(trips, "0123456789}");
        keep(a, "known_trip_count",
             *trips == '}' ? "0" : arena_strndup(a->scratch, trips, strspn(trips, "0123456789")),
             attribute.place);
    }
    if (open && strchr(open, ']'))
        a->unspecified_dims = arena_strndup(a->scratch, open, strcspn(open, "]") + 1);
    if (op == OP_CUSTOM_CALL || op == OP_UNKNOWN)
        keep(a, attribute.name, attribute.text, attribute.place);
}

/* Only a split or a replication is an annotation: the others say where code runs, or that nothing is known.
 */
static void push_xla_annotation(struct annotator *a, const char *start, const char *end)
{
    const char *text = arena_strndup(a->arena, start, (size_t)(end - start));
    const char *metadata = strstr(text, " metadata=");
    if (metadata)
        text = arena_printf(a->arena, "%.*s}", (int)(metadata - text), text);
    bool is_annotation = !strstr(text, "manual") && !strstr(text, "maximal") &&
                         (!strstr(text, "unknown") || strstr(text, "shard_as"));
    if (a->unspecified_dims)
        text = arena_printf(a->arena, "%s %s", text, a->unspecified_dims);
    PUSH(a->scratch, a->statement->annotations, is_annotation ? text : NULL);
}

/* sharding: '{' ... '}' | '{' (sharding ','?)* '}' */
static void read_xla_annotations(struct annotator *a)
{
    struct hlo_scan scan = scan_leniently(a, a->sharding);
    if (scan_take(&scan, "{") && scan_peek(&scan) != '{' && *scan.at != '}') {
        push_xla_annotation(a, a->sharding, a->sharding + strlen(a->sharding));
        return;
    }
    for (struct span one; scan_value(&scan, &one); scan_take(&scan, ","))
        push_xla_annotation(a, one.at, one.at + one.length);
}

static bool is_dropped(const char *name)
{
    static const char *const dropped[] = {"kind",
                                          "control-predecessors",
                                          "statistics",
                                          "origin",
                                          "parameter_replication",
                                          "async_execution_thread",
                                          "cross_program_prefetch_index"};
    for (int i = 0; i < COUNT(dropped); i++)
        if (strcmp(name, dropped[i]) == 0)
            return true;
    return false;
}

static void read_annotation(struct annotator *a, struct attribute attribute)
{
    struct statement *s = a->statement;
    if (strcmp(attribute.name, "metadata") == 0)
        read_metadata(a, attribute.text);
    else if (strcmp(attribute.name, "sharding") == 0)
        a->sharding = attribute.text;
    else if (strcmp(attribute.name, "frontend_attributes") == 0)
        read_frontend_attributes(a, attribute);
    else if (strcmp(attribute.name, "backend_config") == 0)
        read_backend_config(a, attribute);
    else if (strcmp(attribute.name, "custom_call_target") == 0 &&
             strstr(s->opcode, "custom-call") == s->opcode)
        s->target = span_unquote(a->arena, (struct span){attribute.text, strlen(attribute.text)});
    else if (strcmp(attribute.name, "custom_call_has_side_effect") == 0)
        s->has_side_effect = strcmp(attribute.text, "true") == 0;
    else if (!is_dropped(attribute.name))
        keep(a, attribute.name, attribute.text, attribute.place);
}

void hlo_read_annotations(struct hlo_reader *reader, struct statement *statement)
{
    struct annotator a = {reader, reader->parsed.arena, reader->parsed.scratch, statement,
                          .ignored = {.arena = reader->parsed.scratch}};
    __typeof__(statement->attributes) all = statement->attributes;
    memset(&statement->attributes, 0, sizeof all);
    EACH (attribute, all)
        read_annotation(&a, *attribute);
    if (!a.sharding)
        return;
    if (!a.has_shardy_annotations) {
        statement->annotations.count = 0;
        read_xla_annotations(&a);
    }
    /* A callback must go on running on one device. */
    if (strstr(a.sharding, "maximal") && (statement->op == OP_CUSTOM_CALL || statement->op == OP_UNKNOWN))
        keep(&a, "sharding", a.sharding, statement->place);
}
