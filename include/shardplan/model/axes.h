/* The letters of a model's dimensions, by which a layout knows what to split.
 *
 *   b  sequences           d  the hidden size          h  query heads, or heads x their size
 *   s  tokens              f  inside an MLP            g  key-value heads, likewise
 *   t  tokens, as keys     v  the vocabulary           r  query heads of one key-value head
 *   n  groups of tokens    l  a latent                 c  within a head; w within a value head
 *   e  experts             x  a router's scores        others are never split
 */
#ifndef SHARDPLAN_MODEL_AXES_H
#define SHARDPLAN_MODEL_AXES_H

#define AXES_OF_BATCH "b"
#define AXES_OF_TOKENS "snt"
#define AXES_OF_EXPERTS "e"
#define AXES_OF_TENSORS "hgfv"
/* What lies between tensor-parallel products has one of these, and may have its tokens split there. */
#define AXES_OF_FEATURES "dlx"

/* The labels of a weight's two moments end so. */
#define FIRST_MOMENT ".exp_avg"
#define SECOND_MOMENT ".exp_avg_sq"

#endif
