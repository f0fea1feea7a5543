#include "shardplan/transform/differentiate.h"

#include <assert.h>
#include <math.h>
#include <string.h>

/* The arrays are by the ids of forward values. */
struct backward {
    struct build *b;
    bool reads_apart;
    bool *varies; /* with some float parameter */
    struct value **cotangents, **repeats, **views;
};

struct build *backward_builder(const struct backward *backward)
{
    return backward->b;
}

void backward_add(struct backward *backward, const struct value *value, struct value *cotangent)
{
    struct value **sum = &backward->cotangents[value->id];
    *sum = *sum ? build_binary(backward->b, OP_ADD, *sum, cotangent) : cotangent;
}

struct value *backward_repeat(struct backward *backward, struct value *value)
{
    const struct instr *instr = value->instr;
    if (value->label || !backward->varies[value->id] || !instr_has(instr, TRAIT_ELEMENTWISE))
        return value;
    if (!backward->repeats[value->id]) {
        struct value *operands[3] = {0};
        assert(instr->operand_count <= COUNT(operands));
        for (int i = 0; i < instr->operand_count; i++)
            operands[i] = backward_repeat(backward, instr->operands[i]);
        backward->repeats[value->id] =
            build_op(backward->b, instr->op, operands, instr->operand_count, value->shape, value->axes);
    }
    return backward->repeats[value->id];
}

struct value *backward_load(struct backward *backward, struct value *value)
{
    if (backward->reads_apart && !backward->views[value->id])
        backward->views[value->id] = build_reshape(backward->b, value, value->axes, value->shape.size);
    return backward->reads_apart ? backward->views[value->id] : value;
}

/* The slope of a function of one operand. */
static struct value *slope(struct backward *backward, const struct instr *instr)
{
    struct build *b = backward->b;
    bool needs_operand = instr->op == OP_ERF;
    struct value *y = backward_repeat(backward, needs_operand ? instr->operands[0] : instr->results);
    if (instr->op == OP_EXPONENTIAL)
        return y;
    struct value *square = build_binary(b, OP_MULTIPLY, y, y);
    switch (instr->op) {
    case OP_LOGISTIC:
        return build_binary(b, OP_SUBTRACT, y, square);
    case OP_TANH:
        return build_binary(b, OP_SUBTRACT, build_scalar(b, y->shape.type, 1), square);
    case OP_RSQRT:
        return build_with(b, OP_MULTIPLY, build_binary(b, OP_MULTIPLY, square, y), -0.5);
    default:
        assert(instr->op == OP_ERF);
        return build_with(b, OP_MULTIPLY, build_unary(b, OP_EXPONENTIAL, build_unary(b, OP_NEGATE, square)),
                          M_2_SQRTPI);
    }
}

static struct value *pull_elementwise(struct backward *backward, const struct instr *instr, int i,
                                      struct value *g)
{
    struct build *b = backward->b;
    struct value *const *x = instr->operands;
    switch (instr->op) {
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_NEGATE:
        return instr->op == OP_ADD || i + 1 < instr->operand_count ? g : build_unary(b, OP_NEGATE, g);
    case OP_CONVERT:
        return build_convert(b, g, x[0]->shape.type);
    case OP_MULTIPLY:
        return build_binary(b, OP_MULTIPLY, g, backward_repeat(backward, x[1 - i]));
    case OP_DIVIDE:
        g = build_binary(b, OP_DIVIDE, g, backward_repeat(backward, x[1]));
        return i == 0
                   ? g
                   : build_unary(b, OP_NEGATE,
                                 build_binary(b, OP_MULTIPLY, g, backward_repeat(backward, instr->results)));
    case OP_MAXIMUM: {
        struct value *own = backward_repeat(backward, x[i]), *other = backward_repeat(backward, x[1 - i]);
        struct value *wins = build_compare(b, i ? DIRECTION_GE : DIRECTION_GT, own, other);
        return build_select(b, wins, g, build_scalar(b, g->shape.type, 0));
    }
    case OP_SELECT: {
        struct value *zero = build_scalar(b, g->shape.type, 0);
        return build_select(b, x[0], i == 1 ? g : zero, i == 1 ? zero : g);
    }
    default:
        return build_binary(b, OP_MULTIPLY, g, slope(backward, instr));
    }
}

/* The one axis along which a slice or a concatenation changes the size. */
static int changed_dimension(const struct instr *instr)
{
    int d = 0;
    while (instr->operands[0]->shape.size[d] == instr->results->shape.size[d])
        d++;
    return d;
}

/* What the cotangent `g` of the result adds to that of operand i. */
static struct value *pull_back(struct backward *backward, const struct instr *instr, int i, struct value *g)
{
    struct build *b = backward->b;
    const struct value *x = instr->operands[i];
    switch (instr->op) {
    case OP_DOT:
        return build_einsum(b, g, backward_load(backward, instr->operands[1 - i]), x->axes);
    case OP_BROADCAST:
        return build_reduce(b, OP_ADD, g, x->axes);
    case OP_REDUCE:
        assert(region_return(instr->applied[0])->operands[0]->instr->op == OP_ADD);
        return build_broadcast(b, g, x->axes, x->shape.size);
    case OP_RESHAPE:
        return build_reshape(b, g, x->axes, x->shape.size);
    case OP_TRANSPOSE:
        return build_transpose(b, g, x->axes);
    case OP_GATHER:
        return build_put(b, instr, g);
    case OP_SLICE: {
        int d = changed_dimension(instr);
        int64_t before = attr_ints(instr, ATTR_SLICE_STARTS).at[d];
        return build_pad(b, g, x->axes[d], before, x->shape.size[d] - before - g->shape.size[d]);
    }
    case OP_CONCATENATE: {
        int d = changed_dimension(instr);
        return build_slice(b, g, x->axes[d], i ? instr->operands[0]->shape.size[d] : 0, x->shape.size[d]);
    }
    default:
        return pull_elementwise(backward, instr, i, g);
    }
}

static bool *find_varying(struct build *b)
{
    bool *varies = NEW(b->arena, bool, b->value_count);
    EACH (parameter, b->parameters)
        varies[(*parameter)->results->id] = (*parameter)->results->shape.type->kind == DTYPE_FLOAT;
    EACH (at, b->body) {
        const struct instr *instr = *at;
        bool any = false;
        for (int i = 0; i < instr->operand_count; i++)
            any |= varies[instr->operands[i]->id];
        for (int i = 0; i < instr->result_count; i++)
            varies[instr->results[i].id] = any && instr->results[i].shape.type->kind == DTYPE_FLOAT;
    }
    return varies;
}

/* The backward ops of "mlp.dot" are named "mlp.grad.*". */
static void enter_scope(struct build *b, const struct instr *instr)
{
    int length = (int)(strrchr(instr->name, '.') - instr->name);
    const char *scope = arena_printf(b->arena, "%.*s.grad", length, instr->name);
    if (strcmp(scope, b->scope) != 0)
        build_forget_constants(b);
    b->scope = scope;
}

struct value **differentiate(struct build *b, struct value *loss, bool reads_apart)
{
    int count = b->value_count, forward_ops = b->body.count;
    struct backward backward = {b,
                                reads_apart,
                                find_varying(b),
                                NEW(b->arena, struct value *, count),
                                NEW(b->arena, struct value *, count),
                                NEW(b->arena, struct value *, count)};
    const struct custom_gradient **customs = NEW(b->arena, const struct custom_gradient *, count);
    EACH (custom, b->gradients)
        customs[custom->result->id] = custom;
    enter_scope(b, loss->instr);
    backward.cotangents[loss->id] = build_scalar(b, loss->shape.type, 1);
    for (int at = forward_ops - 1; at >= 0; at--) {
        const struct instr *instr = b->body.at[at];
        const struct custom_gradient *custom = customs[instr->results->id];
        struct value *g = backward.cotangents[instr->results->id];
        if (!g)
            continue;
        enter_scope(b, instr);
        if (custom) {
            custom->pull_back(&backward, custom, g);
        } else if (instr->op == OP_MULTIPLY && instr->operands[0] == instr->operands[1]) {
            backward_add(&backward, instr->operands[0],
                         build_with(b, OP_MULTIPLY, pull_back(&backward, instr, 0, g), 2));
        } else {
            for (int i = 0; i < instr->operand_count; i++)
                if (backward.varies[instr->operands[i]->id])
                    backward_add(&backward, instr->operands[i], pull_back(&backward, instr, i, g));
        }
    }
    return backward.cotangents;
}
