/* Writes a new graph op by op. As in an einsum, each dimension has a letter (`value->axes`), by which
 * operands are lined up and broadcast. */
#ifndef SHARDPLAN_TRANSFORM_BUILD_H
#define SHARDPLAN_TRANSFORM_BUILD_H

#include "shardplan/base/map.h"
#include "shardplan/ops/op.h"

#define SIZES(...) ((const int64_t[]){__VA_ARGS__})

struct backward;

/* A derivative for several ops together, as jax.custom_vjp gives one. It calls backward_add. */
struct custom_gradient {
    void (*pull_back)(struct backward *backward, const struct custom_gradient *self, struct value *cotangent);
    struct value *result, *saved[4];
    const void *context;
};

/* Start one with build_new. Values are numbered by `id` in the order that they are made. */
struct build {
    struct arena *arena;
    struct diag *diag; /* an array past the limits sets its error, and building goes on harmlessly */
    const char *scope; /* what the names of new instructions start with */
    VEC(struct instr *) parameters, body;
    VEC(struct custom_gradient) gradients;
    VEC(struct value *) results;
    VEC(struct output) outputs;
    int value_count;
    struct map splats, reducers;
};

struct build build_new(struct arena *arena, struct diag *diag);
/* Later ops share no constant with earlier ones, so that the graph can be cut here. */
void build_forget_constants(struct build *b);
/* `replaces` is the parameter whose buffer it takes over, or NULL. */
void build_output(struct build *b, struct value *value, const char *label, const struct value *replaces);
/* The finished graph, in `arena`, which must outlive the builder's; NULL with an error. */
struct graph *build_finish(struct build *b, const char *name);

struct shape build_shape(struct build *b, const struct dtype *type, const char *axes, const int64_t *sizes);
/* The dimension with this letter, or -1; and its size. */
int axis_index(const struct value *value, char axis);
int64_t axis_size(const struct value *value, char axis);

/* An op with one result. The caller adds its attributes. */
struct value *build_op(struct build *b, enum op op, struct value *const *operands, int count,
                       struct shape shape, const char *axes);
/* An op whose results the caller shapes, with build_result. */
struct instr *build_instr(struct build *b, enum op op, struct value *const *operands, int count, int results);
struct value *build_result(struct instr *instr, int index, struct shape shape, const char *axes);

struct value *build_parameter(struct build *b, const char *label, const struct dtype *type, const char *axes,
                              const int64_t *sizes);
struct value *build_scalar(struct build *b, const struct dtype *type, double number);
/* With the shape and type of `like`. */
struct value *build_splat(struct build *b, const struct value *like, double number);
struct value *build_iota(struct build *b, const char *axes, const int64_t *sizes, char along);

struct value *build_unary(struct build *b, enum op op, struct value *x);
/* The operand of lower rank is broadcast. */
struct value *build_binary(struct build *b, enum op op, struct value *x, struct value *y);
struct value *build_with(struct build *b, enum op op, struct value *x, double number);
struct value *build_compare(struct build *b, enum direction direction, struct value *x, struct value *y);
struct value *build_select(struct build *b, struct value *condition, struct value *yes, struct value *no);
struct value *build_convert(struct build *b, struct value *x, const struct dtype *type);

struct value *build_broadcast(struct build *b, struct value *x, const char *axes, const int64_t *sizes);
struct value *build_reshape(struct build *b, struct value *x, const char *axes, const int64_t *sizes);
struct value *build_transpose(struct build *b, struct value *x, const char *axes);
struct value *build_slice(struct build *b, struct value *x, char axis, int64_t start, int64_t size);
/* With zeros. */
struct value *build_pad(struct build *b, struct value *x, char axis, int64_t before, int64_t after);
struct value *build_concatenate(struct build *b, struct value *x, struct value *y, char axis);

/* Each of these keeps the dimensions that `axes` names, and sums the others away (or takes the maximum). */
struct value *build_reduce(struct build *b, enum op op, struct value *x, const char *axes);
struct value *build_einsum(struct build *b, struct value *x, struct value *y, const char *axes);

/* Looks `indices` up along one axis of `x`. The axes before it are the first of `indices` too. */
struct value *build_take(struct build *b, struct value *x, char axis, struct value *indices);
/* The transpose of a take: adds each row of `rows` into zeros, where the take read it. */
struct value *build_put(struct build *b, const struct instr *take, struct value *rows);
/* The positions that sort integers along their last axis. */
struct value *build_argsort(struct build *b, struct value *keys);

#endif
