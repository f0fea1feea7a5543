/* Shape checks of gather and scatter, which describe their indices alike. */
#include <inttypes.h>

#include "shardplan/ops/checks.h"
#include "shardplan/ops/hlo.h"

/* `dropped` gets the operand's dimensions that the windows lack. */
static bool needs_index_attributes(struct check *c, struct shape operand, struct shape indices,
                                   uint64_t *dropped)
{
    if (!is_integer(indices.type))
        return check_fail(c, "its indices must be integers");
    if (!needs_list(c, ATTR_INDEX_VECTOR_DIM, 1, 0))
        return false;
    int64_t vector = attr_int(c->instr, ATTR_INDEX_VECTOR_DIM, 0);
    if (vector > indices.rank)
        return check_fail(c, "index_vector_dim is past the rank of its indices");
    int64_t width = vector < indices.rank ? indices.size[vector] : 1;
    struct ints batching = attr_ints(c->instr, ATTR_OPERAND_BATCHING_DIMS);
    uint64_t indexed = 0, in_indices = (uint64_t)1 << vector;
    if (!needs_dimensions(c, ATTR_OPERAND_BATCHING_DIMS, operand.rank, &indexed))
        return false;
    *dropped = indexed;
    if (!needs_dimensions(c, ATTR_COLLAPSED_DIMS, operand.rank, dropped) ||
        !needs_list(c, ATTR_START_INDEX_MAP, (int)MIN(width, MAX_RANK + 1), 0) ||
        !needs_dimensions(c, ATTR_START_INDEX_MAP, operand.rank, &indexed) ||
        !needs_list(c, ATTR_INDICES_BATCHING_DIMS, batching.count, 0) ||
        !needs_dimensions(c, ATTR_INDICES_BATCHING_DIMS, indices.rank, &in_indices))
        return false;
    for (int i = 0; i < batching.count; i++)
        if (operand.size[batching.at[i]] !=
            indices.size[attr_ints(c->instr, ATTR_INDICES_BATCHING_DIMS).at[i]])
            return check_fail(c, "batching dimension %" PRId64 " has another size in its indices",
                              batching.at[i]);
    return true;
}

/* The shape of a gather's result or a scatter's updates: `window`'s sizes that are not dropped, in the
 * places that ATTR_OFFSET_DIMS names, among the dimensions of the indices. */
static bool lay_out_windows(struct check *c, struct shape window, uint64_t dropped, struct shape indices,
                            struct draft *draft)
{
    struct ints offsets = attr_ints(c->instr, ATTR_OFFSET_DIMS);
    int64_t vector = attr_int(c->instr, ATTR_INDEX_VECTOR_DIM, 0);
    int kept = window.rank - __builtin_popcountll(dropped),
        rank = kept + indices.rank - (vector < indices.rank);
    uint64_t is_offset = 0;
    if (!needs_list(c, ATTR_OFFSET_DIMS, kept, 0) || !needs_dimensions(c, ATTR_OFFSET_DIMS, rank, &is_offset))
        return false;
    for (int i = 1; i < offsets.count; i++)
        if (offsets.at[i] < offsets.at[i - 1])
            return check_fail(c, "%s must be in rising order", attr_name(c->instr->op, ATTR_OFFSET_DIMS));
    for (int d = 0, in_window = 0, in_indices = 0; d < rank; d++) {
        while (dropped >> in_window & 1)
            in_window++;
        in_indices += in_indices == vector;
        draft_push(draft, is_offset >> d & 1 ? window.size[in_window++] : indices.size[in_indices++]);
    }
    return true;
}

bool check_gather(struct check *c)
{
    struct shape operand = operand_shape(c, 0), indices = operand_shape(c, 1), slice = operand;
    uint64_t dropped = 0;
    if (!needs_index_attributes(c, operand, indices, &dropped) ||
        !needs_list(c, ATTR_SLICE_SIZES, operand.rank, 0))
        return false;
    slice.size = attr_ints(c->instr, ATTR_SLICE_SIZES).at;
    for (int d = 0; d < operand.rank; d++)
        if (slice.size[d] > (dropped >> d & 1 ? 1 : operand.size[d]))
            return check_fail(c, "slice_sizes is too large in dimension %d", d);
    struct draft draft = {0};
    return lay_out_windows(c, slice, dropped, indices, &draft) && yields_draft(c, 0, operand.type, &draft);
}

bool check_scatter(struct check *c)
{
    int count = c->instr->operand_count / 2;
    if (count == 0 || c->instr->operand_count % 2 == 0)
        return check_fail(c, "it takes arrays, then indices, then an update for each array");
    struct shape operand = operand_shape(c, 0), indices = operand_shape(c, count),
                 updates = operand_shape(c, count + 1);
    uint64_t dropped = 0;
    struct draft largest = {0};
    if (!needs_results(c, count) || !needs_same_sizes(c, 0, count) ||
        !needs_same_sizes(c, count + 1, count) || !needs_scalar_function(c, 0, 2 * count, count) ||
        !needs_index_attributes(c, operand, indices, &dropped) ||
        !lay_out_windows(c, operand, dropped, indices, &largest))
        return false;
    bool suits = updates.rank == largest.rank;
    for (int d = 0; suits && d < updates.rank; d++) {
        bool is_window = ints_find(attr_ints(c->instr, ATTR_OFFSET_DIMS), d) >= 0;
        suits = is_window ? updates.size[d] <= largest.size[d] : updates.size[d] == largest.size[d];
    }
    if (!suits)
        return check_fail(c, "the shape of its updates does not suit its indices and update_window_dims");
    for (int i = 0; suits && i < count; i++) {
        operand.type = stated_type(c, i, operand_shape(c, i).type);
        suits = yields(c, i, operand);
    }
    return suits;
}
