/* Linear layers, norms, activations and the MLP. */
#include "shardplan/model/parts.h"

#include <math.h>
#include <string.h>

const char *part_name(const struct transformer *t, const char *name, const char *part)
{
    return arena_printf(t->b->arena, "%s.%s", name, part);
}

const char *enter_module(struct transformer *t, const char *module)
{
    t->b->scope = part_name(t, t->layer_name, module);
    return t->b->scope;
}

struct value *labelled(struct value *value, const char *label)
{
    value->label = label;
    return value;
}

struct value *weight(struct transformer *t, const char *label, const char *axes, const int64_t *sizes)
{
    struct value *value = build_parameter(t->b, label, t->stored, axes, sizes);
    PUSH(t->b->arena, t->weights, value);
    if (t->b->diag->status == STATUS_DONE)
        t->parameters += shape_elements(value->shape);
    return value;
}

static const char *without_axis(const struct transformer *t, const struct value *x, char axis)
{
    int d = axis_index(x, axis);
    return arena_printf(t->b->arena, "%.*s%s", d, x->axes, x->axes + d + 1);
}

struct value *linear(struct transformer *t, struct value *x, struct linear_layer matrix)
{
    struct build *b = t->b;
    int last = x->shape.rank - 1, rank = (int)strlen(matrix.axes);
    bool input_major = t->config->traits & MODEL_INPUT_MAJOR;
    const char *rows = matrix.rows ? matrix.rows : "", *input = x->axes + last;
    int64_t sizes[COUNT(matrix.sizes) + 1] = {0};
    memcpy(sizes + input_major, matrix.sizes, sizeof matrix.sizes);
    sizes[input_major ? 0 : rank] = x->shape.size[last];
    const char *axes =
        arena_printf(b->arena, "%s%s", input_major ? input : matrix.axes, input_major ? matrix.axes : input);
    struct value *w = weight(t, arena_printf(b->arena, "%s.weight%s", matrix.name, rows), axes, sizes);
    struct value *y = build_einsum(b, x, build_convert(b, w, t->compute),
                                   arena_printf(b->arena, "%.*s%s", last, x->axes, matrix.axes));
    labelled(y, arena_printf(b->arena, "%s%s", matrix.name, rows));
    if (!matrix.has_bias)
        return y;
    struct value *bias = weight(t, part_name(t, matrix.name, "bias"), matrix.axes, matrix.sizes);
    return build_binary(b, OP_ADD, y, build_convert(b, bias, t->compute));
}

struct value *pick(struct transformer *t, struct value *x, char axis, int index)
{
    int64_t sizes[MAX_RANK] = {0};
    for (int d = 0, kept = 0; d < x->shape.rank; d++)
        if (x->axes[d] != axis)
            sizes[kept++] = x->shape.size[d];
    return build_reshape(t->b, build_slice(t->b, x, axis, index, 1), without_axis(t, x, axis), sizes);
}

static struct value *mean(struct transformer *t, struct value *x, char axis)
{
    struct value *sum = build_reduce(t->b, OP_ADD, x, without_axis(t, x, axis));
    return build_with(t->b, OP_MULTIPLY, sum, 1 / (double)axis_size(x, axis));
}

struct value *norm(struct transformer *t, struct value *x, const char *name)
{
    struct build *b = t->b;
    const char *axis = x->axes + x->shape.rank - 1;
    const int64_t *size = x->shape.size + x->shape.rank - 1;
    bool centres = t->config->traits & MODEL_LAYER_NORM;
    x = build_convert(b, x, t->wide);
    if (centres)
        x = build_binary(b, OP_SUBTRACT, x, mean(t, x, *axis));
    struct value *variance = mean(t, build_binary(b, OP_MULTIPLY, x, x), *axis);
    struct value *inverse = build_unary(b, OP_RSQRT, build_with(b, OP_ADD, variance, t->config->epsilon));
    struct value *scale = build_convert(b, weight(t, part_name(t, name, "weight"), axis, size), t->wide);
    if (t->config->traits & MODEL_NORM_PLUS_ONE)
        scale = build_with(b, OP_ADD, scale, 1);
    x = build_binary(b, OP_MULTIPLY, x, labelled(inverse, part_name(t, name, "rstd")));
    x = build_binary(b, OP_MULTIPLY, x, scale);
    if (centres)
        x = build_binary(b, OP_ADD, x,
                         build_convert(b, weight(t, part_name(t, name, "bias"), axis, size), t->wide));
    return labelled(build_convert(b, x, t->compute), name);
}

/* x (1 + f) / 2 */
static struct value *gate_by(struct build *b, struct value *x, struct value *f)
{
    return build_binary(b, OP_MULTIPLY, x, build_with(b, OP_MULTIPLY, build_with(b, OP_ADD, f, 1), 0.5));
}

struct value *activate(struct transformer *t, struct value *x)
{
    static const double GELU_CUBIC = 0.044715;
    struct build *b = t->b;
    switch (t->config->activation) {
    case ACTIVATION_SILU:
        return build_binary(b, OP_MULTIPLY, x, build_unary(b, OP_LOGISTIC, x));
    case ACTIVATION_GELU:
        return gate_by(b, x, build_unary(b, OP_ERF, build_with(b, OP_MULTIPLY, x, M_SQRT1_2)));
    case ACTIVATION_GELU_TANH: {
        struct value *square = build_with(b, OP_MULTIPLY, build_binary(b, OP_MULTIPLY, x, x), GELU_CUBIC);
        struct value *cubic = build_binary(b, OP_MULTIPLY, x, build_with(b, OP_ADD, square, 1));
        return gate_by(b, x, build_unary(b, OP_TANH, build_with(b, OP_MULTIPLY, cubic, sqrt(M_2_PI))));
    }
    default:
        x = build_with(b, OP_MAXIMUM, x, 0);
        return t->config->activation == ACTIVATION_RELU ? x : build_binary(b, OP_MULTIPLY, x, x);
    }
}

struct value *soft_cap(struct transformer *t, struct value *x, double cap)
{
    if (cap == 0)
        return x;
    struct value *squashed = build_unary(t->b, OP_TANH, build_with(t->b, OP_MULTIPLY, x, 1 / cap));
    return build_with(t->b, OP_MULTIPLY, squashed, cap);
}

struct value *log_sum_exp(struct transformer *t, struct value *x, char axis)
{
    struct build *b = t->b;
    const char *rest = without_axis(t, x, axis);
    struct value *largest = build_reduce(b, OP_MAXIMUM, x, rest);
    struct value *terms = build_unary(b, OP_EXPONENTIAL, build_binary(b, OP_SUBTRACT, x, largest));
    return build_binary(b, OP_ADD, largest, build_unary(b, OP_LOG, build_reduce(b, OP_ADD, terms, rest)));
}

/* p (g - sum(g p)), from the result alone. */
static void pull_softmax(struct backward *backward, const struct custom_gradient *self, struct value *g)
{
    struct build *b = backward_builder(backward);
    const struct value *x = self->saved[0], *normaliser = self->saved[1];
    struct value *p = build_convert(b, self->result, x->shape.type);
    g = build_convert(b, g, x->shape.type);
    struct value *expected = build_reduce(b, OP_ADD, build_binary(b, OP_MULTIPLY, g, p), normaliser->axes);
    backward_add(backward, x, build_binary(b, OP_MULTIPLY, p, build_binary(b, OP_SUBTRACT, g, expected)));
}

struct value *softmax(struct transformer *t, struct value *x, char axis, const struct dtype *type)
{
    struct build *b = t->b;
    struct value *normaliser = log_sum_exp(t, x, axis);
    struct value *p = build_unary(b, OP_EXPONENTIAL, build_binary(b, OP_SUBTRACT, x, normaliser));
    p = labelled(build_convert(b, p, type), part_name(t, b->scope, "softmax"));
    PUSH(b->arena, b->gradients, (struct custom_gradient){pull_softmax, p, {x, normaliser}, NULL});
    return p;
}

struct value *mlp(struct transformer *t, struct value *x, const char *name, int64_t size)
{
    const struct model_names *names = t->config->type->names;
    bool bias = t->config->traits & MODEL_MLP_BIAS;
    struct value *gate = NULL, *up;
    if (names->gate_up) {
        up = linear(t, x,
                    (struct linear_layer){part_name(t, name, names->gate_up), "if", {2, size}, bias, NULL});
        gate = pick(t, up, 'i', 0);
        up = pick(t, up, 'i', 1);
    } else {
        if (names->gate)
            gate =
                linear(t, x, (struct linear_layer){part_name(t, name, names->gate), "f", {size}, bias, NULL});
        up = linear(t, x, (struct linear_layer){part_name(t, name, names->up), "f", {size}, bias, NULL});
    }
    x = gate ? build_binary(t->b, OP_MULTIPLY, activate(t, gate), up) : activate(t, up);
    return linear(
        t, x, (struct linear_layer){part_name(t, name, names->down), "d", {t->config->hidden}, bias, NULL});
}
