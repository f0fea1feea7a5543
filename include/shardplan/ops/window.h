/* One dimension of a sliding window, and what becomes of it when the dimension is split. */
#ifndef SHARDPLAN_OPS_WINDOW_H
#define SHARDPLAN_OPS_WINDOW_H

#include "shardplan/ir/graph.h"

struct window {
    int64_t input, output; /* elements */
    int64_t size, stride, low;
    int64_t holes, spread; /* the dilations of the input and of the window */
};

/* One device's part of a split window. */
struct window_shard {
    struct window local; /* its input includes the halos */
    int64_t left, right; /* elements taken from each neighbour */
};

struct window window_of(const struct instr *instr, int dimension, int64_t input, int64_t output);
/* Whether each output element reads just the input element in the same place. */
bool window_is_trivial(const struct window *window);
/* The pairs of an output and a window position that meet data, not padding or a hole. */
double window_taps(const struct window *window);
/* False unless every device needs the same halos, and from its next neighbours only. */
bool window_split(const struct window *window, int tiles, struct window_shard *shard);

/* One dimension of a slice, a pad or a roll: element i of the output is element start + i * stride of the
 * input. */
struct shift {
    int64_t input, output, start, stride;
    bool wraps;
};

/* How many elements a device takes from each of two others. */
struct halos {
    int64_t left, right;
};

/* False if some device needs more than its next neighbours hold, or what it needs lies apart from its own
 * tile. */
bool shift_split(const struct shift *shift, int tiles, struct halos *halos);

/* Positions in a convolution's lists of dimensions. */
enum { CONV_BATCH, CONV_FEATURE, CONV_SPATIAL, CONV_KERNEL_INPUT = 0, CONV_KERNEL_OUTPUT = 1 };

bool window_is_reversed(const struct instr *instr);

#endif
