/* The catalog: instructions fall into a few classes, and each class's rule and strategies are made once. */
#include <string.h>

#include "shardplan/base/map.h"
#include "shardplan/base/text.h"
#include "shardplan/ops/config.h"
#include "shardplan/ops/kernel.h"
#include "shardplan/sharding/target.h"

enum { EXTRA_SETS = FEW_RUNS << 1 };

struct op_class {
    struct rule rule;
    struct splitter splitter;
    struct strategies sets[EXTRA_SETS]; /* by extras; empty until asked for */
    spec *specs;                        /* room for those of one strategy */
    struct map matches;                 /* from specs to a struct match */
};

struct match {
    const struct strategy *strategy;
    const char *why;
};

struct catalog {
    struct arena *arena;
    const struct mesh *mesh;
    const struct options *options;
    const struct target *target;
    struct op_class **by_instr; /* by id; NULL until asked for */
    struct map by_key;
    struct text key; /* of the lookup under way */
};

struct catalog *catalog_new(struct arena *arena, const struct graph *graph, const struct mesh *mesh,
                            const struct options *options, const struct target *target)
{
    struct catalog catalog = {
        .arena = arena,
        .mesh = mesh,
        .options = options,
        .target = target,
        .by_instr = NEW(arena, struct op_class *, graph->instrs.count),
        .by_key = {.arena = arena},
        .key = {.arena = arena},
    };
    return COPY(arena, struct catalog, &catalog, 1);
}

static void key_bytes(struct text *key, const void *bytes, size_t size)
{
    if (size)
        text_append(key, bytes, size);
}

static void key_number(struct text *key, int number)
{
    key_bytes(key, &number, sizeof number);
}

static void key_list(struct text *key, const int64_t *values, int count)
{
    key_number(key, count);
    key_bytes(key, values, (size_t)count * sizeof *values);
}

static void key_string(struct text *key, const char *string)
{
    key_number(key, string != NULL);
    if (string)
        key_bytes(key, string, strlen(string) + 1);
}

static void key_instr(struct text *key, const struct instr *instr)
{
    struct reducer reducer = reducer_of(instr);
    int head[] = {
        instr->op,          combiner_of(instr), reducer.op, reducer.start_counts, instr->operand_count,
        instr->result_count};
    key->length = 0;
    key_bytes(key, head, sizeof head);
    key_list(key, &(int64_t){roll_of(instr)}, 1);
    key_string(key, instr->target);
    key_string(key, instr->rule_text);
    const struct kernel *kernel = kernel_of(instr);
    key_string(key, kernel && kernel->reads_config ? config_of(instr) : NULL);
    for (int i = 0; i < instr->operand_count; i++)
        shape_key(key, instr->operands[i]->shape);
    for (int i = 0; i < instr->result_count; i++)
        shape_key(key, instr->results[i].shape);
    EACH (attr, instr->attrs) {
        key_number(key, attr->key);
        key_list(key, attr->value.at, attr->value.count);
    }
}

/* Where the class of such an instruction is kept. */
static void **class_slot(struct catalog *catalog, const struct instr *instr)
{
    key_instr(&catalog->key, instr);
    return map_slot(&catalog->by_key, catalog->key.bytes, catalog->key.length);
}

static struct op_class *class_new(struct catalog *catalog, const struct instr *instr)
{
    struct op_class *class = NEW(catalog->arena, struct op_class, 1);
    class->rule = rule_of(catalog->arena, instr);
    if (catalog->target->restrict_rule)
        catalog->target->restrict_rule(&class->rule);
    class->splitter =
        splitter_new(catalog->arena, catalog->mesh, catalog->options, catalog->target, &class->rule);
    class->specs = NEW(catalog->arena, spec, rule_array_count(&class->rule));
    class->matches.arena = catalog->arena;
    return class;
}

static struct op_class *class_of(struct catalog *catalog, const struct instr *instr)
{
    const struct instr *origin = instr->origin ? instr->origin : instr;
    if (!catalog->by_instr[origin->id]) {
        void **slot = class_slot(catalog, origin);
        if (!*slot)
            *slot = class_new(catalog, origin);
        catalog->by_instr[origin->id] = *slot;
    }
    return catalog->by_instr[origin->id];
}

static const struct strategies *class_strategies(const struct catalog *catalog, struct op_class *class,
                                                 unsigned extras)
{
    if (!class->sets[extras].count)
        class->sets[extras] = catalog->target->strategies(&class->splitter, extras);
    return &class->sets[extras];
}

const struct rule *catalog_rule(struct catalog *catalog, const struct instr *instr)
{
    return &class_of(catalog, instr)->rule;
}

const struct strategies *catalog_strategies(struct catalog *catalog, const struct instr *instr,
                                            unsigned extras)
{
    return class_strategies(catalog, class_of(catalog, instr), extras);
}

const struct strategies *catalog_specs(struct catalog *catalog, struct shape shape, unsigned extras)
{
    struct value result = {.shape = shape};
    struct instr probe = {.op = OP_PARAMETER, .result_count = 1, .results = &result};
    void **slot = class_slot(catalog, &probe);
    if (!*slot) {
        struct instr *parameter = instr_new(catalog->arena, OP_PARAMETER, 0, 1);
        parameter->results[0].shape = shape;
        parameter->results[0].shape.size = COPY(catalog->arena, int64_t, shape.size, shape.rank);
        *slot = class_new(catalog, parameter);
    }
    return class_strategies(catalog, *slot, extras & (WITH_ANY_ORDER | FEW_RUNS));
}

const struct strategy *catalog_match(struct catalog *catalog, const struct instr *instr, const spec *operands,
                                     const spec *results, const char **why)
{
    struct op_class *class = class_of(catalog, instr);
    struct text *key = &catalog->key;
    key->length = 0;
    key_bytes(key, operands, (size_t)instr->operand_count * sizeof *operands);
    key_bytes(key, results, (size_t)instr->result_count * sizeof *results);
    void **slot = map_slot(&class->matches, key->bytes, key->length);
    if (!*slot) {
        struct match *match = NEW(catalog->arena, struct match, 1);
        const spec *specs = arena_copy(catalog->arena, key->bytes, key->length, 1);
        match->strategy = catalog->target->match(&class->splitter, specs, &match->why);
        *slot = match;
    }
    const struct match *match = *slot;
    if (why)
        *why = match->why;
    return match->strategy;
}

const struct strategy *catalog_strategy_with(struct catalog *catalog, const struct instr *instr, int array,
                                             spec s, unsigned extras)
{
    struct op_class *class = class_of(catalog, instr);
    return splitter_complete(&class->splitter, array, s, extras, class->specs)
               ? catalog_match(catalog, instr, class->specs, class->specs + instr->operand_count, NULL)
               : NULL;
}

const struct strategy *catalog_partial_zeros(struct catalog *catalog, const struct strategy *strategy,
                                             unsigned axes)
{
    struct strategy *partial = COPY(catalog->arena, struct strategy, strategy, 1);
    spec result = spec_with_partial(spec_without(strategy->results[0], axes), axes);
    partial->results = COPY(catalog->arena, spec, &result, 1);
    return partial;
}
