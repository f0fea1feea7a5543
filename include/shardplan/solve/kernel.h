/* The min-plus product at the heart of message passing. Every kernel gives the same bits. */
#ifndef SHARDPLAN_SOLVE_KERNEL_H
#define SHARDPLAN_SOLVE_KERNEL_H

enum { KERNEL_LANES = 4 };

struct kernel_row {
    const double *values;
    double offset;
};

/* out[j] = the least of rows[i].values[j] + rows[i].offset, less the least of all these, which is returned.
 * `width` is padded. If the result is infinite, `out` means nothing. */
typedef double min_plus_kernel(double *out, int width, const struct kernel_row *rows, int count);

/* The fastest that this processor runs, or the portable one if SHARDPLAN_KERNEL is "portable". */
min_plus_kernel *kernel_choose(void);

static inline int kernel_padded(int count)
{
    return (count + KERNEL_LANES - 1) / KERNEL_LANES * KERNEL_LANES;
}

#endif
