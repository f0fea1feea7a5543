/* The inner loops of message passing, built once for AVX2 and once for any processor. Both give the same
 * bits. */
#ifndef SHARDPLAN_SOLVE_KERNEL_H
#define SHARDPLAN_SOLVE_KERNEL_H

#include "shardplan/solve/model.h"

struct sweep_arrays {
    const double *costs; /* by label; infinite for the dead and in the padding */
    double *beliefs, *messages;
    double *scratch; /* for the classes of one arc */
    int *rows;       /* as long as `scratch` */
};

/* Sums a variable's costs and messages into its beliefs, and sends a share of them to its later neighbours or
 * to its earlier ones. Returns what that adds to the bound; if that is infinite, the messages mean nothing.
 */
typedef double variable_kernel(const struct sweep_arrays *arrays, const struct variable *variable,
                               bool forwards);

/* The fastest that this processor runs, or the portable one if SHARDPLAN_KERNEL is "portable". */
variable_kernel *kernel_choose(void);
/* NULL if this processor cannot run it. */
variable_kernel *kernel_avx2(void);

#endif
