#include "shardplan/solve/min_cut.h"

#include <math.h>
#include <string.h>

/* Arc i is edge 2i, and edge 2i + 1 is its reverse. */
struct network {
    int node_count;
    int *first, *next, *head; /* a list of edges for each node; -1 ends it */
    double *room;
    int *level, *current, *stack; /* by node */
};

static void add_edge(struct network *network, int edge, int from, int to, double room)
{
    network->head[edge] = to;
    network->room[edge] = room;
    network->next[edge] = network->first[from];
    network->first[from] = edge;
}

/* Levels count from 1 at the source, and are 0 where it does not reach. */
static bool find_levels(struct network *network)
{
    int *queue = network->stack, end = 1;
    memset(network->level, 0, (size_t)network->node_count * sizeof *network->level);
    network->level[queue[0] = CUT_SOURCE] = 1;
    for (int at = 0; at < end; at++)
        for (int edge = network->first[queue[at]]; edge >= 0; edge = network->next[edge])
            if (network->room[edge] > 0 && !network->level[network->head[edge]])
                network->level[queue[end++] = network->head[edge]] = network->level[queue[at]] + 1;
    return network->level[CUT_SINK] > 0;
}

static void augment(struct network *network, int length)
{
    double flow = INFINITY;
    for (int i = 0; i < length; i++)
        flow = fmin(flow, network->room[network->stack[i]]);
    for (int i = 0; i < length; i++) {
        network->room[network->stack[i]] -= flow;
        network->room[network->stack[i] ^ 1] += flow;
    }
}

static void block(struct network *network)
{
    memcpy(network->current, network->first, (size_t)network->node_count * sizeof *network->current);
    for (int length = 0;;) {
        int node = length ? network->head[network->stack[length - 1]] : CUT_SOURCE,
            *edge = &network->current[node];
        if (node == CUT_SINK) {
            augment(network, length);
            length = 0;
            continue;
        }
        while (*edge >= 0 && !(network->room[*edge] > 0 &&
                               network->level[network->head[*edge]] == network->level[node] + 1))
            *edge = network->next[*edge];
        if (*edge >= 0) {
            network->stack[length++] = *edge;
            continue;
        }
        if (length-- == 0)
            return;
        network->level[node] = 0;
    }
}

bool *min_cut(struct arena *arena, int node_count, struct arcs arcs)
{
    struct network network = {node_count,
                              NEW(arena, int, node_count),
                              NEW(arena, int, 2 * arcs.count),
                              NEW(arena, int, 2 * arcs.count),
                              NEW(arena, double, 2 * arcs.count),
                              NEW(arena, int, node_count),
                              NEW(arena, int, node_count),
                              NEW(arena, int, node_count)};
    memset(network.first, -1, (size_t)node_count * sizeof *network.first);
    for (int i = 0; i < arcs.count; i++) {
        add_edge(&network, 2 * i, arcs.at[i].from, arcs.at[i].to, arcs.at[i].capacity);
        add_edge(&network, 2 * i + 1, arcs.at[i].to, arcs.at[i].from, 0);
    }
    while (find_levels(&network))
        block(&network);
    bool *with_source = NEW(arena, bool, node_count);
    for (int node = 0; node < node_count; node++)
        with_source[node] = network.level[node] > 0;
    return with_source;
}
