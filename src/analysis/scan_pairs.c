/* Frameworks spell an index in many ways, so it is worked out for each trip rather than matched. */
#include "shardplan/analysis/scan_pairs.h"

#include <math.h>

#include "shardplan/analysis/flow.h"
#include "shardplan/analysis/trips.h"

/* Real indices are a few ops deep, and real scans far shorter. */
enum { DEEPEST = 8, MOST_SCAN_TRIPS = 1 << 16 };
#define LARGEST_INDEX 1e9

/* One trip of a loop, and the counter that an index has turned out to depend on. */
struct moment {
    const struct instr *loop;
    int64_t trip;
    const struct value *counter;
};

static double compared(enum direction direction, double a, double b)
{
    bool holds[] = {[DIRECTION_EQ] = a == b, [DIRECTION_NE] = a != b, [DIRECTION_GE] = a >= b,
                    [DIRECTION_GT] = a > b,  [DIRECTION_LE] = a <= b, [DIRECTION_LT] = a < b};
    return holds[direction];
}

static double applied(const struct instr *instr, const double *operand)
{
    switch (instr->op) {
    case OP_CONSTANT:
        return instr->is_uniform ? instr->number : NAN;
    case OP_CONVERT:
        return instr->results->shape.type->bits >= 32 ? operand[0] : NAN;
    case OP_COPY:
    case OP_RESHAPE:
    case OP_CONSTRAINT:
        return operand[0];
    case OP_ADD:
        return operand[0] + operand[1];
    case OP_SUBTRACT:
        return operand[0] - operand[1];
    case OP_MULTIPLY:
        return operand[0] * operand[1];
    case OP_COMPARE:
        return compared((enum direction)attr_int(instr, ATTR_DIRECTION, 0), operand[0], operand[1]);
    case OP_SELECT:
        return operand[0] != 0 ? operand[1] : operand[2];
    default:
        return NAN;
    }
}

/* NAN unless it is an integer that follows from constants and one counter. */
static double number_at(struct moment *moment, const struct value *value, int depth)
{
    const struct instr *instr = value->instr;
    double operands[3] = {0};
    int64_t first, stride;
    if (depth > DEEPEST || !is_scalar(value) || value->shape.type->kind >= DTYPE_FLOAT ||
        instr->operand_count > COUNT(operands))
        return NAN;
    if (instr->op == OP_PARAMETER) {
        if (!moment->loop || instr->region->owner != moment->loop || !is_counter(value, &first, &stride))
            return NAN;
        moment->counter = value;
        return (double)(first + stride * moment->trip);
    }
    for (int i = 0; i < instr->operand_count; i++)
        if (isnan(operands[i] = number_at(moment, instr->operands[i], depth + 1)))
            return NAN;
    double number = applied(instr, operands);
    bool wraps = number < 0 && value->shape.type->kind == DTYPE_UNSIGNED;
    return fabs(number) <= LARGEST_INDEX && !wraps ? number : NAN;
}

static double constant_number(const struct value *value)
{
    return number_at(&(struct moment){0}, value, 0);
}

bool is_counter(const struct value *parameter, int64_t *first, int64_t *stride)
{
    const struct value *slot = slot_of(parameter);
    if (slot == parameter || parameter->shape.rank > 0 || parameter->shape.type->bits < 32)
        return false;
    const struct instr *next = region_return(slot->instr->regions[WHILE_BODY])->operands[slot->index]->instr;
    if ((next->op != OP_ADD && next->op != OP_SUBTRACT) || next->operands[0] != parameter)
        return false;
    double start = constant_number(slot->instr->operands[slot->index]),
           step = constant_number(next->operands[1]);
    if (isnan(start) || isnan(step))
        return false;
    *first = (int64_t)start;
    *stride = (int64_t)(next->op == OP_ADD ? step : -step);
    return true;
}

/* How a loop goes through a stack. */
struct order {
    const struct value *counter; /* NULL unless it takes each entry once, in order */
    bool downwards;
};

/* `access` is a dynamic slice or update, of which `entry` is the result or the update. */
static struct order order_of(const struct instr *access, struct shape entry, int64_t trips)
{
    struct shape stack = access->operands[0]->shape;
    struct moment moment = {.loop = access->region->owner};
    if (stack.rank == 0 || stack.size[0] != trips || entry.size[0] != 1 ||
        shape_elements(entry) * trips != shape_elements(stack))
        return (struct order){0};
    const struct value *index = access->operands[access->operand_count - stack.rank];
    bool downwards = number_at(&moment, index, 0) != 0;
    for (; moment.trip < trips; moment.trip++)
        if (number_at(&moment, index, 0) != (double)(downwards ? trips - 1 - moment.trip : moment.trip))
            return (struct order){0};
    int64_t first, stride;
    bool counts_trips =
        moment.counter && is_counter(moment.counter, &first, &stride) && (stride == 1 || stride == -1);
    return (struct order){counts_trips ? moment.counter : NULL, downwards};
}

static bool runs_exactly(const struct instr *loop, int64_t count)
{
    struct trips trips = loop_trips(loop);
    return trips.kind == TRIPS_EXACT && trips.count == count;
}

/* The first slice that is read of it tells the scan which its backward loop is. */
static bool is_read_by(struct scan_pair *scan, const struct value *slot, int turn)
{
    EACH (use, slot->uses) {
        const struct instr *read = use->instr, *loop = read->region->owner;
        if (read->op != OP_DYNAMIC_SLICE || !loop || loop->op != OP_WHILE || loop->id < turn ||
            loop->region != scan->forward->region || read->region != loop->regions[WHILE_BODY])
            return false;
        struct order order = order_of(read, read->results->shape, scan->trips);
        if (!order.counter || !runs_exactly(loop, scan->trips) ||
            (scan->backward && (loop != scan->backward || order.downwards != scan->reads_downwards)))
            return false;
        scan->backward = loop;
        scan->backward_counter = order.counter;
        scan->reads_downwards = order.downwards;
    }
    return slot->uses.count > 0;
}

static const struct value *without_unit_dimension(const struct value *value, const struct region *body)
{
    const struct instr *instr = value->instr;
    struct ints dimensions = attr_ints(instr, ATTR_DIMENSIONS);
    bool only_reshapes = instr->op == OP_RESHAPE ||
                         (instr->op == OP_BROADCAST &&
                          shape_elements(value->shape) == shape_elements(instr->operands[0]->shape));
    for (int d = 1; d < dimensions.count; d++)
        only_reshapes &= dimensions.at[d] > dimensions.at[d - 1];
    return only_reshapes && instr->operands[0]->instr->region == body ? instr->operands[0] : value;
}

static void add_if_stack(struct arena *arena, struct scan_pair *scan, int number, int turn)
{
    const struct region *body = scan->forward->regions[WHILE_BODY];
    const struct value *parameter = region_parameter(body, number),
                       *next = region_return(body)->operands[number];
    const struct instr *update = next->instr;
    if (update->op != OP_DYNAMIC_UPDATE_SLICE || update->operands[0] != parameter ||
        parameter->uses.count != 1 || next->uses.count != 1 || update->operands[1]->instr->region != body)
        return;
    struct order order = order_of(update, update->operands[1]->shape, scan->trips);
    struct scan_pair grown = *scan;
    if (!order.counter || (scan->stacks.count > 0 && order.downwards != scan->fills_downwards) ||
        !is_read_by(&grown, &scan->forward->results[number], turn))
        return;
    *scan = grown;
    scan->forward_counter = order.counter;
    scan->fills_downwards = order.downwards;
    PUSH(arena, scan->stacks,
         (struct kept_stack){&scan->forward->results[number],
                             without_unit_dimension(update->operands[1], body)});
}

struct scan_pairs scan_pairs_analyse(struct arena *arena, const struct graph *graph,
                                     const struct region *region, int turn)
{
    struct scan_pairs scans = {.of_body = NEW(arena, const struct scan_pair *, graph->regions.count)};
    for (int i = 0; region && region->instrs.at[i]->id < turn; i++) {
        const struct instr *loop = region->instrs.at[i];
        struct trips trips = loop->op == OP_WHILE ? loop_trips(loop) : (struct trips){TRIPS_UNKNOWN, 1};
        if (trips.kind != TRIPS_EXACT || trips.count > MOST_SCAN_TRIPS)
            continue;
        struct scan_pair *scan = NEW(arena, struct scan_pair, 1);
        *scan = (struct scan_pair){.forward = loop, .trips = trips.count};
        for (int number = 0; number < loop->result_count; number++)
            add_if_stack(arena, scan, number, turn);
        if (scan->stacks.count > 0) {
            PUSH(arena, scans.list, scan);
            scans.of_body[loop->regions[WHILE_BODY]->id] = scan;
        }
    }
    return scans;
}
