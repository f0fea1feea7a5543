/* Reads a pins file: pins, and rules for custom calls. */
#include "shardplan/base/text.h"
#include "shardplan/read/document.h"
#include "shardplan/read/settings.h"

/* A spec without its quotes is a list to YAML, and is written back as text. */
static bool write_spec(struct text *out, const struct document_node *node, struct diag *diag)
{
    if (node->kind == NODE_MAP)
        return node_expect(node, NODE_SCALAR, diag);
    if (node->kind != NODE_LIST) {
        text_put(out, node->kind == NODE_NULL ? "-" : node->text);
        return true;
    }
    text_put(out, "[");
    EACH (item, node->entries) {
        text_put(out, item == node->entries.at ? "" : ",");
        if (item->value->kind == NODE_LIST && !item->value->entries.count)
            text_put(out, "-");
        else if (!write_spec(out, item->value, diag))
            return false;
    }
    text_put(out, "]");
    return true;
}

static bool read_pin(struct arena *arena, const struct document_node *node, struct options *options,
                     struct diag *diag)
{
    enum { MATCH, SPEC, KEYS };
    static const char *const keys[KEYS] = {"match", "spec"};
    const struct document_node *field[KEYS];
    struct pin_request pin = {.place = node->place};
    struct text spec = {.arena = arena};
    if (!node_fields(node, keys, KEYS, field, diag) || !node_require(node, keys[MATCH], field[MATCH], diag) ||
        !node_require(node, keys[SPEC], field[SPEC], diag) || !node_text(field[MATCH], &pin.match, diag) ||
        !write_spec(&spec, field[SPEC], diag))
        return false;
    pin.spec = text_string(&spec);
    PUSH(arena, options->pins, pin);
    return true;
}

static bool read_whole(struct arena *arena, const struct document_node *node, struct rule_request *rule,
                       struct diag *diag)
{
    if (node->kind == NODE_SCALAR) {
        PUSH(arena, rule->whole, node->text);
        return true;
    }
    if (!node_expect(node, NODE_LIST, diag))
        return false;
    EACH (item, node->entries) {
        if (!node_expect(item->value, NODE_SCALAR, diag))
            return false;
        PUSH(arena, rule->whole, item->value->text);
    }
    return true;
}

static bool read_rule(struct arena *arena, const struct document_node *node, struct options *options,
                      struct diag *diag)
{
    enum { TARGET, RULE, WHOLE, FLOPS, KEYS };
    static const char *const keys[KEYS] = {"target", "rule", "whole", "flops"};
    const struct document_node *field[KEYS];
    struct rule_request rule = {.place = node->place};
    if (!node_fields(node, keys, KEYS, field, diag) ||
        !node_require(node, keys[TARGET], field[TARGET], diag) ||
        !node_require(node, keys[RULE], field[RULE], diag) || !node_text(field[TARGET], &rule.target, diag) ||
        !node_text(field[RULE], &rule.rule, diag) ||
        (field[FLOPS] && !node_text(field[FLOPS], &rule.flops, diag)) ||
        (field[WHOLE] && !read_whole(arena, field[WHOLE], &rule, diag)))
        return false;
    PUSH(arena, options->bindings.rules, rule);
    return true;
}

bool pins_from_node(struct arena *arena, const struct document_node *list, struct options *options,
                    struct diag *diag)
{
    bool read = node_expect(list, NODE_LIST, diag);
    for (int i = 0; read && list && i < list->entries.count; i++)
        read = read_pin(arena, list->entries.at[i].value, options, diag);
    return read;
}

bool rules_from_node(struct arena *arena, const struct document_node *list, struct options *options,
                     struct diag *diag)
{
    bool read = node_expect(list, NODE_LIST, diag);
    for (int i = 0; read && list && i < list->entries.count; i++)
        read = read_rule(arena, list->entries.at[i].value, options, diag);
    return read;
}

bool read_pins(struct arena *arena, const struct source *source, struct options *options, struct diag *diag)
{
    enum { VERSION, PINS, RULES, KEYS };
    static const char *const keys[KEYS] = {"version", "pins", "rules"};
    const struct document_node *field[KEYS];
    const struct document_node *root = document_from_yaml(arena, source, diag);
    return root && node_check_version(root, diag) && node_fields(root, keys, KEYS, field, diag) &&
           pins_from_node(arena, field[PINS], options, diag) &&
           rules_from_node(arena, field[RULES], options, diag);
}
