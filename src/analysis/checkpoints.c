#include "shardplan/analysis/checkpoints.h"

#include <math.h>

#include "shardplan/analysis/flow.h"

#define NEXT_LIMIT 1.2 /* the ratio of two limits on a segment that are tried in turn */

enum { FROM_DATA = 1, FROM_WEIGHT = 2 };

/* Cut p lies before instruction p of the region. */
struct chain {
    int length;
    double *width;  /* by cut: the bytes of activations that later forward ops read */
    double *before; /* by cut: the bytes that the backward pass reads of earlier ops */
};

static unsigned *find_sources(struct arena *arena, const struct passes *passes, const int *batch_dimension)
{
    const struct graph *graph = passes->graph;
    unsigned *sources = NEW(arena, unsigned, graph->values.count);
    EACH (at, graph->values) {
        const struct value *value = *at;
        const struct instr *instr = value->instr;
        if (instr->id >= passes->turn || is_scalar(value))
            continue;
        if (is_input(value))
            sources[value->id] = batch_dimension[value->id] >= 0 ? FROM_DATA : FROM_WEIGHT;
        else if (is_flow(instr) || instr->op == OP_RECEIVE)
            sources[value->id] = FROM_DATA | FROM_WEIGHT;
        for (int i = 0; i < instr->operand_count; i++)
            sources[value->id] |= sources[instr->operands[i]->id];
    }
    return sources;
}

/* The place in the region of the last forward op that reads it; its own if there is none. */
static int last_reader(const struct passes *passes, const int *place, const struct value *value)
{
    int last = place[value->instr->id];
    EACH (use, value->uses)
        if (use->instr->id < passes->turn)
            last = place[use->instr->id];
    return last;
}

/* The least sum of widths at cuts that leave no segment over the limit, but for one of a single op.
 * `previous` gets the cut before each. */
static double cheapest_cuts(struct arena *arena, const struct chain *chain, double limit, int *previous)
{
    double *cost = NEW(arena, double, chain->length + 1);
    int *window = NEW(arena, int, chain->length + 1), first = 0, end = 1; /* cuts of rising cost */
    for (int cut = 1; cut <= chain->length; cut++) {
        while (first < end - 1 && chain->before[cut] - chain->before[window[first]] > limit)
            first++;
        previous[cut] = window[first];
        cost[cut] = cost[window[first]] + chain->width[cut];
        while (end > first && cost[window[end - 1]] >= cost[cut])
            end--;
        window[end++] = cut;
    }
    return cost[chain->length];
}

static bool *choose_cuts(struct arena *arena, const struct chain *chain)
{
    double total = chain->before[chain->length], limit = 0, least = INFINITY, best = total;
    int *previous = NEW(arena, int, chain->length + 1);
    for (int cut = 0; cut < chain->length; cut++)
        limit = fmax(limit, chain->before[cut + 1] - chain->before[cut]);
    while (limit > 0 && limit < fmin(least, total * NEXT_LIMIT)) {
        double bytes = cheapest_cuts(arena, chain, limit, previous) + fmin(limit, total);
        best = bytes < least ? limit : best;
        least = fmin(least, bytes);
        limit *= NEXT_LIMIT;
    }
    bool *is_cut = NEW(arena, bool, chain->length + 1);
    cheapest_cuts(arena, chain, best, previous);
    for (int cut = chain->length; cut > 0; cut = previous[cut])
        is_cut[cut] = true;
    return is_cut;
}

/* The backward pass begins with what the last product made, so to recompute that would save nothing. */
static int last_product(const struct passes *passes)
{
    int last = 0;
    for (int i = 0; passes->region->instrs.at[i]->id < passes->turn; i++) {
        const struct instr *instr = passes->region->instrs.at[i];
        if (instr_has(instr, TRAIT_MULTIPLIES) || instr->region_count > 0)
            last = i;
    }
    return last;
}

struct checkpoints checkpoints_analyse(struct arena *arena, const struct passes *passes,
                                       const int *batch_dimension)
{
    const struct graph *graph = passes->graph;
    struct instr *const *instrs = passes->region->instrs.at;
    const unsigned *sources = find_sources(arena, passes, batch_dimension);
    int *place = NEW(arena, int, graph->instrs.count), length = last_product(passes),
        count = passes->region->instrs.count;
    struct chain chain = {length, NEW(arena, double, count + 1), NEW(arena, double, count + 1)};
    for (int i = 0; i < count; i++)
        for (int id = instrs[i]->id; id <= last_id_within(instrs[i]); id++)
            place[id] = i;
    for (int i = 0; i < length; i++) {
        chain.before[i + 1] = chain.before[i];
        for (int k = 0; k < instrs[i]->result_count; k++) {
            const struct value *value = &instrs[i]->results[k];
            double bytes =
                sources[value->id] == (FROM_DATA | FROM_WEIGHT) ? (double)shape_bytes(value->shape) : 0;
            chain.before[i + 1] +=
                passes->read_back[value->id] && passes->recomputable[instrs[i]->id] ? bytes : 0;
            chain.width[i + 1] += bytes;
            chain.width[last_reader(passes, place, value) + 1] -= bytes;
        }
        chain.width[i + 1] += chain.width[i];
    }
    chain.width[length] = 0;
    const bool *is_cut = choose_cuts(arena, &chain);
    bool *from_data = NEW(arena, bool, graph->values.count),
         *is_checkpoint = NEW(arena, bool, graph->instrs.count);
    for (int id = 0; id < graph->values.count; id++)
        from_data[id] = sources[id] & FROM_DATA;
    for (int i = length - 1, next_cut = count; i >= 0; i--) {
        next_cut = i + 1 < length && is_cut[i + 1] ? i + 1 : next_cut;
        for (int k = 0; k < instrs[i]->result_count; k++)
            is_checkpoint[instrs[i]->id] |= sources[instrs[i]->results[k].id] == (FROM_DATA | FROM_WEIGHT) &&
                                            last_reader(passes, place, &instrs[i]->results[k]) >= next_cut;
    }
    is_checkpoint[instrs[length]->id] = true;
    return (struct checkpoints){from_data, is_checkpoint};
}
