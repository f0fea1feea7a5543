/* From an op's specs back to its strategy, or to the reason why it has none with them. */
#include "shardplan/sharding/split.h"

struct matching {
    const struct splitter *splitter;
    const spec *specs; /* the operands', then the results' */
    struct split split;
};

static const char *role_of(const struct rule_array *array)
{
    return array->is_result ? "result" : "operand";
}

/* The factor that a dimension's next axis falls on, after axes that made this many tiles. */
static int factor_after(const struct rule *rule, const struct dimension_map *map, int64_t tiles)
{
    int i = 0;
    for (; i + 1 < map->factors.count && tiles >= rule->factors.at[map->factors.at[i]].size; i++)
        tiles /= MAX(1, rule->factors.at[map->factors.at[i]].size);
    return map->factors.at[i];
}

/* The first array to use an axis says which factor it splits. */
static const char *read_dimension(struct matching *matching, const struct rule_array *array, spec s,
                                  int dimension)
{
    const struct splitter *splitter = matching->splitter;
    const struct rule *rule = splitter->rule;
    const struct dimension_map *map = &array->maps[dimension];
    struct split *split = &matching->split;
    struct axis_list axes = spec_axes(s, dimension);
    int64_t tiles = 1;
    for (int i = 0; i < axes.count; i++) {
        int axis = axes.at[i];
        unsigned bit = 1U << axis;
        bool scatters = array->is_result && (split_reduced_in(rule, split, array->index) & bit);
        if (scatters && !split->partial_result) {
            if (array->index == split_scattered_result(rule, split))
                split->scatter = placing_with(split->scatter, axis, dimension);
        } else if (!map->factors.count) {
            return arena_printf(splitter->arena, "dimension %d of %s %d must stay whole", dimension,
                                role_of(array), array->index);
        } else if (!((placing_axes(&split->factors) | split->partial_operands) & bit)) {
            split->factors = placing_with(split->factors, axis, factor_after(rule, map, tiles));
        }
        tiles *= splitter->mesh->axes[axis].size;
    }
    return NULL;
}

static const char *read_partial(struct matching *matching)
{
    const struct rule *rule = matching->splitter->rule;
    const struct instr *instr = rule->instr;
    struct split *split = &matching->split;
    split->partial_operands = instr->operand_count ? spec_partial(matching->specs[0]) : 0;
    split->partial_result = instr->result_count && spec_partial(matching->specs[instr->operand_count]);
    if ((split->partial_operands || split->partial_result) && !matching->splitter->options->merge_reductions)
        return "a value may be left a partial sum only under --merge-reductions";
    if (split->partial_operands && !instr_is_linear(rule->instr))
        return "the op cannot take a partial sum";
    if (split->partial_result && !op_makes_partial(rule))
        return "the op cannot leave a partial sum";
    return NULL;
}

static const char *disagreement(const struct splitter *splitter, int number, spec given, spec implied)
{
    struct rule_array array = rule_array(splitter->rule, number);
    struct arena *arena = splitter->arena;
    return arena_printf(arena, "%s %d is %s, but the other specs need it to be %s", role_of(&array),
                        array.index, spec_text(arena, splitter->mesh, given, array.shape.rank),
                        spec_text(arena, splitter->mesh, implied, array.shape.rank));
}

static const char *read_split(struct matching *matching, int arrays)
{
    const struct splitter *splitter = matching->splitter;
    const char *fault = read_partial(matching);
    for (int i = 0; i < arrays && !fault; i++) {
        struct rule_array array = rule_array(splitter->rule, i);
        for (int d = 0; d < array.shape.rank && !fault; d++)
            fault = read_dimension(matching, &array, matching->specs[i], d);
    }
    if (fault)
        return fault;
    spec *implied = NEW(splitter->arena, spec, arrays);
    split_specs(splitter->rule, &matching->split, implied);
    fault = split_fault(splitter, &matching->split, implied);
    for (int i = 0; i < arrays && !fault; i++)
        if (implied[i] != matching->specs[i])
            fault = disagreement(splitter, i, matching->specs[i], implied[i]);
    return fault;
}

/* A barrier hands each operand on as it is. What a shard_map takes and gives is for its annotations to say.
 */
static const char *apart_fault(const struct splitter *splitter, const spec *specs, int arrays)
{
    const struct instr *instr = splitter->rule->instr;
    for (int i = 0; i < arrays; i++) {
        if (spec_partial(specs[i]))
            return "the op can neither take nor leave a partial sum";
        int operand = i - instr->operand_count;
        if (operand >= 0 && op_has(instr->op, TRAIT_VIEW) && specs[i] != specs[operand])
            return disagreement(splitter, i, specs[i], specs[operand]);
    }
    return NULL;
}

bool splitter_complete(const struct splitter *splitter, int array, spec s, unsigned extras, spec *specs)
{
    const struct rule *rule = splitter->rule;
    struct rule_array given = rule_array(rule, array);
    struct matching matching = {.splitter = splitter};
    if (extras & WITH_PARTIAL_OPERANDS && spec_partial(s)) {
        matching.split.partial_operands = spec_partial(s);
        matching.split.partial_result = extras & WITH_PARTIAL_RESULT;
    }
    for (int d = 0; d < given.shape.rank; d++)
        if (spec_dimensions(s) >> d & 1 &&
            (!given.maps[d].factors.count || read_dimension(&matching, &given, s, d)))
            return false;
    split_specs(rule, &matching.split, specs);
    return specs[array] == s && !split_fault(splitter, &matching.split, specs);
}

const struct strategy *splitter_match(const struct splitter *splitter, const spec *specs, const char **why)
{
    const struct rule *rule = splitter->rule;
    int arrays = rule_array_count(rule);
    struct matching matching = {.splitter = splitter, .specs = specs};
    *why = rule->arrays_are_apart ? apart_fault(splitter, specs, arrays) : read_split(&matching, arrays);
    if (*why)
        return NULL;
    struct strategy strategy = split_strategy(splitter, &matching.split, specs);
    return COPY(splitter->arena, struct strategy, &strategy, 1);
}
