/* The loss and the optimizer. */
#include <string.h>

#include "shardplan/model/axes.h"
#include "shardplan/model/parts.h"

static const double FIRST_DECAY = 0.9, SECOND_DECAY = 0.95, ADAM_EPSILON = 1e-8, WEIGHT_DECAY = 0.1;

/* A comparison, unlike a look-up, works on a split vocabulary. */
static struct value *one_hot(struct build *b, const struct value *logits, struct value *labels)
{
    return build_compare(b, DIRECTION_EQ, build_iota(b, logits->axes, logits->shape.size, 'v'), labels);
}

/* g (softmax - one hot) */
static void pull_cross_entropy(struct backward *backward, const struct custom_gradient *self, struct value *g)
{
    struct build *b = backward_builder(backward);
    struct value *logits = backward_repeat(backward, self->saved[0]);
    struct value *p = build_unary(b, OP_EXPONENTIAL, build_binary(b, OP_SUBTRACT, logits, self->saved[1]));
    struct value *wanted = build_convert(b, one_hot(b, logits, self->saved[2]), p->shape.type);
    backward_add(backward, self->saved[0],
                 build_binary(b, OP_MULTIPLY, build_binary(b, OP_SUBTRACT, p, wanted), g));
}

static struct value *mean_cross_entropy(struct transformer *t, struct value *logits, struct value *labels)
{
    struct build *b = t->b;
    b->scope = "loss";
    struct value *normaliser = log_sum_exp(t, logits, 'v'), *is_label = one_hot(b, logits, labels);
    struct value *chosen = build_select(b, is_label, logits, build_scalar(b, t->wide, 0));
    struct value *losses = build_binary(b, OP_SUBTRACT, normaliser, build_reduce(b, OP_ADD, chosen, "bs"));
    PUSH(b->arena, b->gradients,
         (struct custom_gradient){pull_cross_entropy, losses, {logits, normaliser, labels}, NULL});
    double tokens = (double)t->options->batch * t->options->sequence;
    return build_with(b, OP_MULTIPLY, build_reduce(b, OP_ADD, losses, ""), 1 / tokens);
}

static struct value *update_moment(struct build *b, const struct value *w, const char *suffix, double decay,
                                   struct value *term)
{
    const char *label = arena_printf(b->arena, "%s%s", w->label, suffix);
    struct value *old = build_parameter(b, label, w->shape.type, w->axes, w->shape.size);
    struct value *kept = build_with(b, OP_MULTIPLY, old, decay);
    struct value *moment = build_binary(b, OP_ADD, kept, build_with(b, OP_MULTIPLY, term, 1 - decay));
    build_output(b, moment, label, old);
    return moment;
}

/* The caller folds the correction of bias into the rate. */
static void adamw(struct build *b, struct value *w, struct value *gradient, struct value *rate)
{
    b->scope = arena_printf(b->arena, "%.*s.update", (int)strcspn(w->label, "*["), w->label);
    build_forget_constants(b);
    struct value *first = update_moment(b, w, FIRST_MOMENT, FIRST_DECAY, gradient);
    struct value *second =
        update_moment(b, w, SECOND_MOMENT, SECOND_DECAY, build_binary(b, OP_MULTIPLY, gradient, gradient));
    struct value *spread = build_with(b, OP_ADD, build_unary(b, OP_SQRT, second), ADAM_EPSILON);
    struct value *step = build_binary(b, OP_DIVIDE, first, spread);
    step = build_binary(b, OP_ADD, step, build_with(b, OP_MULTIPLY, w, WEIGHT_DECAY));
    build_output(b, build_binary(b, OP_SUBTRACT, w, build_binary(b, OP_MULTIPLY, step, rate)), w->label, w);
}

void train(struct transformer *t, struct value *logits, struct value *labels, bool reads_apart)
{
    struct build *b = t->b;
    struct value *loss = labelled(mean_cross_entropy(t, logits, labels), "loss");
    build_output(b, loss, "loss", NULL);
    struct value **gradients = differentiate(b, loss, reads_apart);
    struct value *rate = build_parameter(b, "learning_rate", t->stored, "", NULL);
    EACH (w, t->weights)
        adamw(b, *w, gradients[(*w)->id], rate);
}
