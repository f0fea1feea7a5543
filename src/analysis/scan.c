#include "shardplan/analysis/scan.h"

#include "shardplan/analysis/flow.h"
#include "shardplan/analysis/trips.h"
#include "shardplan/ir/boundary.h"

/* An index is a few ops from the counter, and no model has more layers. */
enum { DEEPEST = 10, MOST_SCAN_TRIPS = 4096 };

struct trip {
    const struct value *counter; /* as a parameter of the region that is looked at */
    int64_t number;
};

static bool compare(enum direction direction, int64_t a, int64_t b)
{
    const bool truth[] = {[DIRECTION_EQ] = a == b, [DIRECTION_NE] = a != b, [DIRECTION_GE] = a >= b,
                          [DIRECTION_GT] = a > b,  [DIRECTION_LE] = a <= b, [DIRECTION_LT] = a < b};
    return truth[direction];
}

static bool apply(const struct instr *instr, const int64_t *operands, int64_t *number)
{
    enum op op = instr->op;
    if (op == OP_ADD || op == OP_SUBTRACT)
        *number = op == OP_ADD ? operands[0] + operands[1] : operands[0] - operands[1];
    else if (op == OP_COMPARE)
        *number =
            compare((enum direction)attr_int(instr, ATTR_DIRECTION, DIRECTION_EQ), operands[0], operands[1]);
    else if (op == OP_SELECT)
        *number = operands[operands[0] ? 1 : 2];
    else if (op == OP_CONVERT && instr->results->shape.type->bits < 32)
        return false;
    else if (op == OP_CONVERT || op == OP_COPY || op == OP_RESHAPE || op == OP_CONSTRAINT)
        *number = operands[0];
    else
        return false;
    return true;
}

/* The value of a scalar integer on one trip, if that is all that it depends on. */
static bool evaluate(struct trip trip, const struct value *value, int depth, int64_t *number)
{
    const struct instr *instr = value->instr;
    int64_t operands[3] = {0};
    *number = trip.number;
    if (value == trip.counter)
        return true;
    if (instr->op == OP_CONSTANT) {
        bool is_small = instr->is_uniform && instr->number >= -INT32_MAX && instr->number <= INT32_MAX;
        *number = is_small ? (int64_t)instr->number : 0;
        return is_small;
    }
    if (depth == DEEPEST || instr->operand_count > COUNT(operands) || !is_scalar(value))
        return false;
    for (int i = 0; i < instr->operand_count; i++)
        if (!evaluate(trip, instr->operands[i], depth + 1, &operands[i]))
            return false;
    return apply(instr, operands, number);
}

/* Whether it is `first + stride * trip` on every trip. */
static bool runs_from(const struct scan *scan, const struct value *value, int first, int stride)
{
    struct trip trip = {region_parameter(scan->loop->regions[WHILE_BODY], scan->counter), 0};
    for (int64_t number; trip.number < scan->trips; trip.number++)
        if (!evaluate(trip, value, 0, &number) || number != first + stride * trip.number)
            return false;
    return true;
}

static bool find_counter(struct scan *scan)
{
    const struct instr *loop = scan->loop;
    int read = 0;
    for (int i = 0; i < loop->result_count; i++) {
        if (region_parameter(loop->regions[WHILE_CONDITION], i)->uses.count > 0) {
            scan->counter = i;
            read++;
        }
    }
    int64_t first;
    return read == 1 && evaluate((struct trip){0}, loop->operands[scan->counter], 0, &first) && first == 0 &&
           runs_from(scan, region_return(loop->regions[WHILE_BODY])->operands[scan->counter], 1, 1);
}

int start_operand(const struct instr *access, int dimension)
{
    return (access->op == OP_DYNAMIC_SLICE ? 1 : 2) + dimension;
}

/* The dimension along which this use takes the trip's own entry, or -1. */
static int walked_dimension(const struct scan *scan, struct use use)
{
    const struct instr *access = use.instr;
    if ((access->op != OP_DYNAMIC_SLICE && access->op != OP_DYNAMIC_UPDATE_SLICE) || use.operand != 0 ||
        access->region != scan->loop->regions[WHILE_BODY])
        return -1;
    struct shape stack = access->operands[0]->shape;
    struct shape entry = access->op == OP_DYNAMIC_SLICE ? access->results->shape : access->operands[1]->shape;
    for (int d = 0; d < stack.rank && access->operand_count == start_operand(access, stack.rank); d++)
        if (stack.size[d] == scan->trips && entry.size[d] == 1 &&
            runs_from(scan, access->operands[start_operand(access, d)], scan->reversed ? scan->trips - 1 : 0,
                      scan->reversed ? -1 : 1))
            return d;
    return -1;
}

/* Follows the array, and in a slot its updated versions. `returns` counts how often the slot gets one. */
static bool follow(struct arena *arena, const struct scan *scan, const struct value *array, struct walk *walk,
                   int *returns)
{
    const struct instr *loop = scan->loop, *end = region_return(loop->regions[WHILE_BODY]);
    EACH (use, array->uses) {
        if (use->instr->id <= loop->id || use->instr->id > last_id_within(loop))
            continue;
        if (use->instr == end && use->operand == walk->slot) {
            ++*returns;
            continue;
        }
        int dimension = walked_dimension(scan, *use);
        if (dimension < 0 || (walk->accesses.count > 0 && dimension != walk->dimension))
            return false;
        walk->dimension = dimension;
        PUSH(arena, walk->accesses, use->instr);
        if (use->instr->op == OP_DYNAMIC_UPDATE_SLICE &&
            (walk->slot < 0 || !follow(arena, scan, use->instr->results, walk, returns)))
            return false;
    }
    return true;
}

static void try_walk(struct arena *arena, struct scan *scan, const struct value *array, int slot)
{
    struct walk walk = {.array = array, .slot = slot};
    int returns = 0;
    const struct value *inside = slot < 0 ? array : region_parameter(scan->loop->regions[WHILE_BODY], slot);
    if (follow(arena, scan, inside, &walk, &returns) && walk.accesses.count > 0 && returns == (slot >= 0))
        PUSH(arena, scan->walks, walk);
}

static void find_walks(struct arena *arena, struct scan *scan)
{
    const struct instr *loop = scan->loop;
    struct value_list captured = captured_values(arena, loop->regions, loop->region_count);
    EACH (value, captured)
        try_walk(arena, scan, *value, -1);
    for (int slot = 0; slot < loop->result_count; slot++)
        try_walk(arena, scan, loop->operands[slot], slot);
}

const struct scan *scan_of(struct arena *arena, const struct instr *instr)
{
    struct trips trips = instr->op == OP_WHILE ? loop_trips(instr) : (struct trips){TRIPS_UNKNOWN, 0};
    if (trips.kind != TRIPS_EXACT || trips.count < 2 || trips.count > MOST_SCAN_TRIPS)
        return NULL;
    struct scan forwards = {.loop = instr, .trips = (int)trips.count};
    if (!find_counter(&forwards))
        return NULL;
    struct scan backwards = forwards;
    backwards.reversed = true;
    find_walks(arena, &forwards);
    find_walks(arena, &backwards);
    const struct scan *found = backwards.walks.count > forwards.walks.count ? &backwards : &forwards;
    return found->walks.count > 0 ? COPY(arena, struct scan, found, 1) : NULL;
}
