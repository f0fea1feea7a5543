/* The rules of gather and scatter. Both pair a table, and indices into it, with the slices that those name.
 */
#include "shardplan/ops/rules.h"

/* Arrays that are split alike: several only in a variadic scatter. */
struct arrays {
    struct dimension_map **maps;
    int count;
};

struct indexing {
    struct shape table, slices;
    struct arrays tables, new_tables, indices, slice_arrays;
    enum factor_kind row_kind;   /* of a table dimension of which each index picks one element */
    enum factor_kind index_kind; /* of a dimension of the indices that the table does not have */
};

static void map_all(struct rule *rule, struct arrays arrays, int dimension, int factor)
{
    for (int i = 0; i < arrays.count; i++)
        rule_map(rule, &arrays.maps[i][dimension], factor);
}

static void map_table(struct rule *rule, const struct indexing *indexing, int dimension, int factor)
{
    map_all(rule, indexing->tables, dimension, factor);
    map_all(rule, indexing->new_tables, dimension, factor);
}

/* The dimensions of the slices that count indices. */
static void add_index_factors(struct rule *rule, const struct instr *instr, const struct indexing *indexing)
{
    int64_t vector_dimension = attr_int(instr, ATTR_INDEX_VECTOR_DIM, MAX_RANK);
    for (int d = 0, next = 0; d < indexing->slices.rank; d++) {
        if (ints_find(attr_ints(instr, ATTR_OFFSET_DIMS), d) >= 0)
            continue;
        next += next == vector_dimension;
        int batching = ints_find(attr_ints(instr, ATTR_INDICES_BATCHING_DIMS), next);
        int factor = rule_add_factor(rule, indexing->slices.size[d],
                                     batching >= 0 ? FACTOR_PARALLEL : indexing->index_kind);
        map_all(rule, indexing->slice_arrays, d, factor);
        map_all(rule, indexing->indices, next++, factor);
        if (batching >= 0)
            map_table(rule, indexing, (int)attr_ints(instr, ATTR_OPERAND_BATCHING_DIMS).at[batching], factor);
    }
}

/* A table dimension can be split if each slice has all of it, or the one element that an index picks. */
static void add_table_factors(struct rule *rule, const struct instr *instr, const struct indexing *indexing)
{
    const int64_t *offset = attr_ints(instr, ATTR_OFFSET_DIMS).at;
    for (int d = 0; d < indexing->table.rank; d++) {
        if (ints_find(attr_ints(instr, ATTR_OPERAND_BATCHING_DIMS), d) >= 0)
            continue;
        int in_slice = ints_find(attr_ints(instr, ATTR_COLLAPSED_DIMS), d) >= 0 ? -1 : (int)*offset++;
        int64_t size = indexing->table.size[d], length = in_slice < 0 ? 1 : indexing->slices.size[in_slice];
        bool indexed = ints_find(attr_ints(instr, ATTR_START_INDEX_MAP), d) >= 0;
        if (indexed && length == 1) {
            map_table(rule, indexing, d, rule_add_factor(rule, size, indexing->row_kind));
        } else if (!indexed && in_slice >= 0 && length == size) {
            int factor = rule_add_factor(rule, size, FACTOR_PARALLEL);
            map_table(rule, indexing, d, factor);
            map_all(rule, indexing->slice_arrays, in_slice, factor);
        }
    }
}

/* With the rows split, each device gathers those that it has and zeros for the rest, and the parts are added.
 */
void rule_gather(struct rule *rule, const struct instr *instr)
{
    struct indexing indexing = {
        .table = instr->operands[0]->shape,
        .slices = instr->results[0].shape,
        .tables = {rule->operands, 1},
        .indices = {rule->operands + 1, 1},
        .slice_arrays = {rule->results, 1},
        .row_kind = FACTOR_REDUCTION,
        .index_kind = FACTOR_PARALLEL,
    };
    add_index_factors(rule, instr, &indexing);
    add_table_factors(rule, instr, &indexing);
}

/* With the indices split, each device updates its own copy of the table, and the copies are combined. */
void rule_scatter(struct rule *rule, const struct instr *instr)
{
    int count = instr->result_count;
    struct indexing indexing = {
        .table = instr->operands[0]->shape,
        .slices = instr->operands[count + 1]->shape,
        .tables = {rule->operands, count},
        .new_tables = {rule->results, count},
        .indices = {rule->operands + count, 1},
        .slice_arrays = {rule->operands + count + 1, count},
        .row_kind = FACTOR_PARALLEL,
        .index_kind = rule->combiner == COMBINER_NONE ? FACTOR_WHOLE : FACTOR_REDUCTION,
    };
    add_index_factors(rule, instr, &indexing);
    add_table_factors(rule, instr, &indexing);
}
