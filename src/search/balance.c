/* Alpa's dynamic program (Zheng et al., 2022, section 5.2): the least sum under each cap on the largest time.
 * The caps fall, each just under the largest time of the last answer, so only those that matter are tried. */
#include "shardplan/search/balance.h"

#include <math.h>

/* Sums in another order may differ by this share. */
static const double ROUNDING = 1e-12;

/* The best way to put the first layers in the first chunks. */
struct prefix {
    double sum, squares, largest;
    int last_cut;
};

static bool is_better(struct prefix a, struct prefix b)
{
    bool same_sum = isfinite(b.sum) && fabs(a.sum - b.sum) <= ROUNDING * b.sum;
    return same_sum ? a.squares < b.squares * (1 - ROUNDING) : a.sum < b.sum;
}

static struct prefix *prefix_at(struct prefix *table, struct chain chain, int chunks, int layers)
{
    return &table[(size_t)chunks * (size_t)(chain.layers + 1) + (size_t)layers];
}

static struct prefix best_prefix(struct prefix *table, struct chain chain, int chunks, int end, double cap,
                                 bool by_largest)
{
    struct prefix best = {INFINITY, INFINITY, INFINITY, 0};
    for (int first = end - 1; first >= chunks - 1; first--) {
        struct prefix before = *prefix_at(table, chain, chunks - 1, first);
        double seconds =
            isfinite(before.sum) ? chain.seconds(chain.context, chunks - 1, first, end) : INFINITY;
        struct prefix next = {before.sum + seconds, before.squares + seconds * seconds,
                              fmax(before.largest, seconds), first};
        if (seconds < cap && (by_largest ? next.largest < best.largest : is_better(next, best)))
            best = next;
    }
    return best;
}

/* The least sum, or the least largest time, with every time under the cap. */
static struct prefix fill_table(struct prefix *table, struct chain chain, double cap, bool by_largest)
{
    for (int end = 0; end <= chain.layers; end++)
        *prefix_at(table, chain, 0, end) = (struct prefix){.sum = end ? INFINITY : 0};
    for (int chunks = 1; chunks <= chain.chunks; chunks++)
        for (int end = chunks; end <= chain.layers - (chain.chunks - chunks); end++)
            *prefix_at(table, chain, chunks, end) = best_prefix(table, chain, chunks, end, cap, by_largest);
    return *prefix_at(table, chain, chain.chunks, chain.layers);
}

static void read_cuts(struct prefix *table, struct chain chain, int *cuts)
{
    cuts[chain.chunks] = chain.layers;
    for (int chunk = chain.chunks; chunk > 0; chunk--)
        cuts[chunk - 1] = prefix_at(table, chain, chunk, cuts[chunk])->last_cut;
}

int *balance_chain(struct arena *arena, struct chain chain, double repeats)
{
    if (chain.chunks > chain.layers)
        return NULL;
    struct prefix *table = NEW(arena, struct prefix, (size_t)(chain.chunks + 1) * (size_t)(chain.layers + 1));
    double least_largest = fill_table(table, chain, INFINITY, true).largest;
    if (!isfinite(least_largest))
        return NULL;
    int *cuts = NEW(arena, int, chain.chunks + 1);
    double best = INFINITY;
    for (double cap = INFINITY; cap > least_largest;) {
        struct prefix found = fill_table(table, chain, cap, false);
        double step = found.sum + repeats * found.largest;
        if (step < best * (1 - ROUNDING)) {
            best = step;
            read_cuts(table, chain, cuts);
        }
        /* A lower cap has no smaller sum. */
        cap = found.sum + repeats * least_largest < best * (1 - ROUNDING) ? found.largest : 0;
    }
    return cuts;
}
