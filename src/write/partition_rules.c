/* Writes a plan's partition rules as JSON, a rule to a line. */
#include "shardplan/report/partition_rules.h"

#include "shardplan/write/plan.h"
#include "shardplan/write/plan_parts.h"

static void put_strings(struct text *out, const char *key, const char *const *strings, int count)
{
    put_raw(out, key, "[");
    for (int i = 0; i < count; i++)
        put_string(out, NULL, strings[i]);
    text_put(out, "]");
}

static void put_rules(struct text *out, const char *key, const struct mesh *mesh,
                      struct partition_rule_list rules)
{
    open_list(out, key, 1);
    EACH (rule, rules) {
        put_line(out, 2);
        text_put(out, "{");
        put_string(out, "match", rule->match);
        if (rule->op) {
            put_string(out, "op", rule->op);
            put_string(out, "at", rule->side);
        }
        put_spec(out, "spec", mesh, rule->spec);
        put_integer(out, "count", rule->count);
        if (rule->op) {
            put_strings(out, "shapes", rule->shapes.at, rule->shapes.count);
            put_strings(out, "sources", rule->sources.at, rule->sources.count);
        }
        text_put(out, "}");
    }
    text_put(out, "]");
}

void write_partition_rules(struct text *out, const struct plan *plan, struct diag *diag)
{
    struct partition_rules rules = partition_rules_of(out->arena, plan, diag);
    text_put(out, "{");
    put_mesh(out, plan->setup->mesh);
    put_rules(out, "parameters", plan->setup->mesh, rules.parameters);
    put_rules(out, "constraints", plan->setup->mesh, rules.constraints);
    text_put(out, "}\n");
}
