/* Reverse-mode differentiation of what a builder has made so far. */
#ifndef SHARDPLAN_TRANSFORM_DIFFERENTIATE_H
#define SHARDPLAN_TRANSFORM_DIFFERENTIATE_H

#include "shardplan/transform/build.h"

/* Appends the backward pass of a scalar. The result is by value id: the gradient of each float parameter that
 * the loss depends on. As with fused kernels, the backward pass repeats elementwise ops from the nearest
 * labelled value or product, and keeps no result of theirs.
 *
 * With `reads_apart`, backward products read forward values through views of their own, so that a gathered
 * copy need not live from one pass to the other. */
struct value **differentiate(struct build *b, struct value *loss, bool reads_apart);

/* For a custom gradient. */
struct build *backward_builder(const struct backward *backward);
void backward_add(struct backward *backward, const struct value *value, struct value *cotangent);
/* A forward value, for an elementwise op to read; and for a product or a kernel. */
struct value *backward_repeat(struct backward *backward, struct value *value);
struct value *backward_load(struct backward *backward, struct value *value);

#endif
