/* Rotary positions. */
#include <math.h>

#include "shardplan/model/parts.h"

struct value *positions(struct transformer *t, int64_t count)
{
    return t->position ? build_broadcast(t->b, t->position, "s", &count) : build_iota(t->b, "s", &count, 's');
}

/* Llama 3 slows the long waves, keeps the short ones, and blends those between. */
static double frequency(const struct rotary *rotary, double share)
{
    double plain = pow(rotary->base, -share), kept = rotary->scaling == ROTARY_PLAIN;
    if (rotary->scaling == ROTARY_LLAMA3) {
        double turns = rotary->original_positions * plain / (2 * M_PI);
        kept = turns <= rotary->low_factor ? 0
               : turns >= rotary->high_factor
                   ? 1
                   : (turns - rotary->low_factor) / (rotary->high_factor - rotary->low_factor);
    }
    return plain * (kept + (1 - kept) / rotary->factor);
}

/* [s,c], for half of the rotated elements. */
static struct value *angles(struct transformer *t, int64_t tokens)
{
    struct build *b = t->b;
    const struct model_config *c = t->config;
    int half = c->rotary_size / 2;
    struct text literal = {.arena = b->arena};
    for (int i = 0; i < half; i++)
        text_printf(&literal, "%s%.9g", i ? ", " : "{",
                    frequency(c->kinds[t->layer].slides ? &c->sliding_rotary : &c->rotary, (double)i / half));
    text_put(&literal, "}");
    struct value *rates = build_op(b, OP_CONSTANT, NULL, 0, build_shape(b, t->wide, "c", SIZES(half)), "c");
    rates->instr->literal = text_string(&literal);
    struct value *times = build_convert(b, positions(t, tokens), t->wide);
    return build_binary(b, OP_MULTIPLY, build_broadcast(b, times, "sc", SIZES(tokens, half)), rates);
}

struct rotation {
    int first, half;
};

/* Element i and element half + i are a pair. The way back is the same with the opposite sine. */
static struct value *turn(struct build *b, struct value *x, const struct rotation *rotation,
                          struct value *cosine, struct value *sine, bool is_back)
{
    int64_t first = rotation->first, half = rotation->half, rest = axis_size(x, 'c') - first - 2 * half;
    struct value *low = build_slice(b, x, 'c', first, half),
                 *high = build_slice(b, x, 'c', first + half, half);
    cosine = build_broadcast(b, cosine, low->axes, low->shape.size);
    sine = build_broadcast(b, sine, low->axes, low->shape.size);
    struct value *products[] = {low, high, high, low};
    for (int i = 0; i < COUNT(products); i++)
        products[i] = build_binary(b, OP_MULTIPLY, products[i], i % 2 ? sine : cosine);
    low = build_binary(b, is_back ? OP_ADD : OP_SUBTRACT, products[0], products[1]);
    high = build_binary(b, is_back ? OP_SUBTRACT : OP_ADD, products[2], products[3]);
    struct value *y = build_concatenate(b, low, high, 'c');
    if (first)
        y = build_concatenate(b, build_slice(b, x, 'c', 0, first), y, 'c');
    return rest ? build_concatenate(b, y, build_slice(b, x, 'c', first + 2 * half, rest), 'c') : y;
}

static void pull_rotation(struct backward *backward, const struct custom_gradient *self, struct value *g)
{
    backward_add(backward, self->saved[0],
                 turn(backward_builder(backward), g, self->context, self->saved[1], self->saved[2], true));
}

struct value *rotate(struct transformer *t, struct value *x, int first)
{
    struct build *b = t->b;
    if (t->config->rotary_size == 0)
        return x;
    struct rotation *rotation = NEW(b->arena, struct rotation, 1);
    *rotation = (struct rotation){first, t->config->rotary_size / 2};
    struct value *angle = angles(t, axis_size(x, 's'));
    struct value *cosine = build_convert(b, build_unary(b, OP_COSINE, angle), t->compute);
    struct value *sine = build_convert(b, build_unary(b, OP_SINE, angle), t->compute);
    struct value *y = turn(b, x, rotation, cosine, sine, false);
    PUSH(b->arena, b->gradients, (struct custom_gradient){pull_rotation, y, {x, cosine, sine}, rotation});
    return y;
}
