/* Bucket elimination, smallest table first (Dechter, 1999), freezing variables to keep the tables small. */
#include "shardplan/solve/eliminate.h"

#include <math.h>
#include <string.h>

/* Finite, so that of two forbidden labelings the one with fewer faults wins. */
#define PENALTY 1e60
enum {
    SIZE_CLASSES = 32,
    MOST_NEIGHBOURS = 16,
    LARGEST_TABLE = 1 << MOST_NEIGHBOURS,
    NONE = -1,
    STEPS_BETWEEN_CHECKS = 1024
};

/* One variable of a factor. Its choice i moves the factor's index by offsets[at + i]. */
struct member {
    int variable, at;
    int factor, next; /* the next member of any factor that is this variable */
};

/* A cost over several variables. A frozen variable stays at its first choice, whose offset is zero. */
struct factor {
    const double *cells; /* a coupling's; NULL for one made here, whose cells are in `made` */
    int made_at, depth;
    int first_member, member_count; /* no members once it is used up */
};

struct vertex {
    int size; /* 1 once it is frozen or eliminated */
    int first_member;
    int size_class, queue_previous, queue_next;
    int mark, position; /* in the neighbours being gathered */
    int choice;
};

/* How to choose for an eliminated variable, once the variables in `scopes` have been chosen for. */
struct decision {
    int variable, scope_at, scope_count, best_at;
};

struct eliminator {
    struct arena *arena;
    const struct solver_model *model;
    const struct choices *choices;
    struct vertex *vertices;
    int queues[SIZE_CLASSES + 1], mark;
    VEC(struct factor) factors;
    VEC(struct member) members;
    VEC(struct decision) decisions;
    VEC(int) offsets, scopes, neighbours;
    VEC(double) made;
    VEC(uint8_t) best;
    double *sums;
    int *index;
    int64_t work;
};

/* Adds `extra` items, not cleared, to the end of a vector. */
#define EXTEND(arena, vec, extra)                                                                            \
    do {                                                                                                     \
        while ((vec).capacity - (vec).count < (extra))                                                       \
            (vec).at = vec_grow(arena, (vec).at, &(vec).capacity, sizeof *(vec).at);                         \
        (vec).count += (extra);                                                                              \
    } while (0)

struct eliminator *eliminator_new(struct arena *arena, const struct solver_model *model)
{
    struct eliminator *eliminator = NEW(arena, struct eliminator, 1);
    eliminator->arena = arena;
    eliminator->model = model;
    eliminator->vertices = NEW(arena, struct vertex, model->variable_count);
    eliminator->sums = NEW(arena, double, LARGEST_TABLE);
    eliminator->index = NEW(arena, int, LARGEST_TABLE);
    return eliminator;
}

/* Adds a variable to the newest factor, and returns its offsets for the caller to fill in. */
static int *add_member(struct eliminator *e, int variable)
{
    struct vertex *vertex = &e->vertices[variable];
    struct member member = {variable, e->offsets.count, e->factors.count - 1, vertex->first_member};
    vertex->first_member = e->members.count;
    PUSH(e->arena, e->members, member);
    e->factors.at[member.factor].member_count++;
    EXTEND(e->arena, e->offsets, vertex->size);
    return e->offsets.at + member.at;
}

static void add_coupling(struct eliminator *e, const struct coupling *coupling)
{
    const struct choices *choices[2] = {&e->choices[coupling->variables[0]],
                                        &e->choices[coupling->variables[1]]};
    if (choices[0]->count == 1 && choices[1]->count == 1)
        return;
    int first[2] = {coupling->class_of[0][choices[0]->labels[0]],
                    coupling->class_of[1][choices[1]->labels[0]]};
    struct factor factor = {.cells = matrix_row(coupling->matrix, first[0]) + first[1],
                            .first_member = e->members.count};
    PUSH(e->arena, e->factors, factor);
    for (int side = 0; side < 2; side++) {
        int step = side ? 1 : coupling->matrix->stride, offsets[MOST_CHOICES], differ = 0;
        for (int i = 0; i < choices[side]->count; i++)
            differ |= offsets[i] = (coupling->class_of[side][choices[side]->labels[i]] - first[side]) * step;
        if (differ)
            memcpy(add_member(e, coupling->variables[side]), offsets,
                   (size_t)choices[side]->count * sizeof *offsets);
    }
    e->work += 40;
}

/* Lists the free variables that share a factor with this one, and returns the size of the table over them
 * all. It gives up on a size beyond the last class. */
static double find_neighbours(struct eliminator *e, int variable)
{
    double size = e->vertices[variable].size;
    e->vertices[variable].mark = ++e->mark;
    e->neighbours.count = 0;
    for (int *coupling = &e->vertices[variable].first_member; *coupling != NONE && size < 0x1p32;) {
        struct member *own = &e->members.at[*coupling];
        const struct factor *factor = &e->factors.at[own->factor];
        if (!factor->member_count) {
            *coupling = own->next;
            continue;
        }
        for (int m = 0; m < factor->member_count; m++) {
            int other = e->members.at[factor->first_member + m].variable;
            struct vertex *vertex = &e->vertices[other];
            if (vertex->size > 1 && vertex->mark != e->mark) {
                vertex->mark = e->mark;
                vertex->position = e->neighbours.count;
                size *= vertex->size;
                PUSH(e->arena, e->neighbours, other);
            }
        }
        e->work += 5 + 4 * factor->member_count;
        coupling = &own->next;
    }
    return size;
}

static void dequeue(struct eliminator *e, int variable)
{
    const struct vertex *vertex = &e->vertices[variable];
    if (vertex->queue_next != NONE)
        e->vertices[vertex->queue_next].queue_previous = vertex->queue_previous;
    if (vertex->queue_previous != NONE)
        e->vertices[vertex->queue_previous].queue_next = vertex->queue_next;
    else
        e->queues[vertex->size_class] = vertex->queue_next;
}

static void enqueue(struct eliminator *e, int variable)
{
    struct vertex *vertex = &e->vertices[variable];
    double size = find_neighbours(e, variable);
    vertex->size_class = size < 0x1p32 ? 63 - __builtin_clzll((uint64_t)size) : SIZE_CLASSES;
    vertex->queue_previous = NONE;
    vertex->queue_next = e->queues[vertex->size_class];
    if (vertex->queue_next != NONE)
        e->vertices[vertex->queue_next].queue_previous = variable;
    e->queues[vertex->size_class] = variable;
}

/* Copies the neighbours just found to `scopes`, where finding others leaves them alone. */
static int keep_neighbours(struct eliminator *e)
{
    int at = e->scopes.count;
    EACH (neighbour, e->neighbours)
        PUSH(e->arena, e->scopes, *neighbour);
    return at;
}

static void retire(struct eliminator *e, int variable, int scope_at)
{
    dequeue(e, variable);
    e->vertices[variable].size = 1;
    for (int i = scope_at; i < e->scopes.count; i++) {
        dequeue(e, e->scopes.at[i]);
        enqueue(e, e->scopes.at[i]);
    }
}

/* Freezes the variable or a neighbour: most likely one with many neighbours, but not always the same. */
static void freeze_one(struct eliminator *e, int variable, struct random *random)
{
    int chosen = variable;
    double most = e->vertices[variable].size_class * random_unit(random);
    EACH (neighbour, e->neighbours) {
        double weight = e->vertices[*neighbour].size_class * random_unit(random);
        if (weight > most) {
            most = weight;
            chosen = *neighbour;
        }
    }
    find_neighbours(e, chosen);
    int scope_at = keep_neighbours(e);
    retire(e, chosen, scope_at);
    e->scopes.count = scope_at;
}

/* How many of the neighbours, counting from the first, it takes to cover a factor. */
static int depth_of(const struct eliminator *e, const struct factor *factor, int variable)
{
    int depth = 0;
    for (int m = 0; m < factor->member_count; m++) {
        int other = e->members.at[factor->first_member + m].variable;
        if (other != variable && e->vertices[other].size > 1)
            depth = MAX(depth, e->vertices[other].position + 1);
    }
    return depth;
}

/* Fills `index` with the factor's offset for every choice of the first neighbours, the first varying fastest.
 */
static void index_factor(struct eliminator *e, const struct factor *factor, int variable, int depth)
{
    const int *offsets_of[MOST_NEIGHBOURS] = {0};
    for (int m = 0; m < factor->member_count; m++) {
        const struct member *member = &e->members.at[factor->first_member + m];
        if (member->variable != variable && e->vertices[member->variable].size > 1)
            offsets_of[e->vertices[member->variable].position] = e->offsets.at + member->at;
    }
    int *index = e->index, filled = 1;
    index[0] = 0;
    for (int n = 0; n < depth; n++) {
        int size = e->vertices[e->neighbours.at[n]].size;
        for (int i = 1; i < size; i++) {
            int offset = offsets_of[n] ? offsets_of[n][i] : 0;
            for (int t = 0; t < filled; t++)
                index[i * filled + t] = index[t] + offset;
        }
        filled *= size;
    }
}

/* Adds a factor to the first `filled` of each choice's `entries` sums, and uses it up. */
static void add_factor(struct eliminator *e, const struct member *own, int filled, int entries)
{
    struct factor *factor = &e->factors.at[own->factor];
    const int *index = e->index;
    int size = e->vertices[own->variable].size;
    double ceiling = factor->cells ? PENALTY : INFINITY;
    for (int i = 0; i < size; i++) {
        const double *cells =
            (factor->cells ? factor->cells : e->made.at + factor->made_at) + e->offsets.at[own->at + i];
        double *restrict sums = &e->sums[(size_t)i * (size_t)entries];
#pragma GCC unroll 4
        for (int t = 0; t < filled; t++)
            sums[t] += MIN(cells[index[t]], ceiling);
    }
    factor->member_count = 0;
    e->work += 60 + (size + 1) * filled;
}

/* Leaves in `sums` the variable's factors added up: `entries` for its first choice, then for the next. The
 * matrix grows a neighbour at a time, and each factor is added while it is as small as can be. */
static void sum_factors(struct eliminator *e, int variable, int entries, const double *costs)
{
    const struct vertex *vertex = &e->vertices[variable];
    for (int i = 0; i < vertex->size; i++)
        e->sums[(size_t)i * (size_t)entries] =
            costs[e->model->variables[variable].first_label + (size_t)e->choices[variable].labels[i]];
    for (int m = vertex->first_member; m != NONE; m = e->members.at[m].next) {
        struct factor *factor = &e->factors.at[e->members.at[m].factor];
        factor->depth = depth_of(e, factor, variable);
    }
    for (int depth = 0, filled = 1;; depth++) {
        for (int m = vertex->first_member; m != NONE; m = e->members.at[m].next) {
            const struct factor *factor = &e->factors.at[e->members.at[m].factor];
            if (factor->depth == depth) {
                index_factor(e, factor, variable, depth);
                add_factor(e, &e->members.at[m], filled, entries);
            }
        }
        if (depth == e->neighbours.count)
            return;
        int grown = filled * e->vertices[e->neighbours.at[depth]].size;
        for (double *sums = e->sums; sums < &e->sums[(size_t)vertex->size * (size_t)entries]; sums += entries)
            for (int t = filled; t < grown; t += filled)
                memcpy(sums + t, sums, (size_t)filled * sizeof *sums);
        filled = grown;
    }
}

/* Links come last in a variable's list, and are best added first. */
static void reverse_neighbours(struct eliminator *e)
{
    int count = e->neighbours.count, reversed[MOST_NEIGHBOURS];
    for (int n = 0; n < count; n++)
        reversed[n] = e->neighbours.at[count - 1 - n];
    for (int n = 0; n < count; n++) {
        e->neighbours.at[n] = reversed[n];
        e->vertices[reversed[n]].position = n;
    }
}

/* For each of the entries, the least sum over the variable's choices and the first choice that has it. */
static void take_minima(const double *restrict sums, int size, int entries, double *restrict least,
                        uint8_t *restrict best)
{
    for (int t = 0; t < entries; t++) {
        double lowest = sums[t];
        int choice = 0;
        for (int i = 1; i < size; i++) {
            double sum = sums[i * entries + t];
            choice += (i - choice) & -(sum < lowest);
            lowest = MIN(sum, lowest);
        }
        least[t] = lowest;
        best[t] = (uint8_t)choice;
    }
}

static void eliminate_one(struct eliminator *e, int variable, int entries, const double *costs)
{
    reverse_neighbours(e);
    sum_factors(e, variable, entries, costs);
    struct decision decision = {variable, keep_neighbours(e), e->neighbours.count, e->best.count};
    struct factor factor = {.made_at = e->made.count, .first_member = e->members.count};
    EXTEND(e->arena, e->made, entries);
    EXTEND(e->arena, e->best, entries);
    int size = e->vertices[variable].size;
    take_minima(e->sums, size, entries, e->made.at + factor.made_at, e->best.at + decision.best_at);
    PUSH(e->arena, e->decisions, decision);
    PUSH(e->arena, e->factors, factor);
    int step = 1;
    EACH (neighbour, e->neighbours) {
        int *offsets = add_member(e, *neighbour);
        for (int i = 0; i < e->vertices[*neighbour].size; i++)
            offsets[i] = i * step;
        step *= e->vertices[*neighbour].size;
    }
    e->work += 200 + 3 * size * entries / 2;
    retire(e, variable, decision.scope_at);
}

static void start(struct eliminator *e, struct random *random)
{
    int count = e->model->variable_count;
    e->factors.count = e->members.count = e->decisions.count = e->offsets.count = 0;
    e->scopes.count = e->made.count = e->best.count = e->mark = 0;
    for (int size_class = 0; size_class <= SIZE_CLASSES; size_class++)
        e->queues[size_class] = NONE;
    for (int g = 0; g < count; g++)
        e->vertices[g] = (struct vertex){.size = e->choices[g].count, .first_member = NONE};
    EACH (coupling, e->model->couplings)
        add_coupling(e, coupling);
    int first = count ? random_below(random, count) : 0;
    for (int i = 0; i < count; i++)
        if (e->vertices[(first + i) % count].size > 1)
            enqueue(e, (first + i) % count);
    e->work += 10 * (int64_t)(count + e->model->couplings.count);
}

static int smallest(const struct eliminator *e)
{
    for (int size_class = 0; size_class <= SIZE_CLASSES; size_class++)
        if (e->queues[size_class] != NONE)
            return e->queues[size_class];
    return NONE;
}

void eliminate(struct eliminator *eliminator, const struct choices *choices, const double *costs,
               int matrix_limit, struct random *random, struct meter *meter, int *labels)
{
    struct eliminator *e = eliminator;
    e->choices = choices;
    e->work = 0;
    start(e, random);
    /* Stopping early is the same as freezing all that are left. */
    for (int variable, steps = 1; (variable = smallest(e)) != NONE; steps++) {
        if (steps % STEPS_BETWEEN_CHECKS == 0 && meter_halted(meter))
            break;
        double size = find_neighbours(e, variable);
        if (size > MIN(matrix_limit, LARGEST_TABLE))
            freeze_one(e, variable, random);
        else
            eliminate_one(e, variable, (int)size / e->vertices[variable].size, costs);
    }
    for (int d = e->decisions.count - 1; d >= 0; d--) {
        const struct decision *decision = &e->decisions.at[d];
        int entry = 0;
        for (int n = decision->scope_count - 1; n >= 0; n--) {
            int other = e->scopes.at[decision->scope_at + n];
            entry = entry * choices[other].count + e->vertices[other].choice;
        }
        e->vertices[decision->variable].choice = e->best.at[decision->best_at + entry];
    }
    for (int g = 0; g < e->model->variable_count; g++)
        labels[g] = choices[g].labels[e->vertices[g].choice];
    meter->work += e->work;
}
