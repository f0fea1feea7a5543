/* Past these, readers refuse a program. Each is far above what real models need. */
#ifndef SHARDPLAN_IR_LIMITS_H
#define SHARDPLAN_IR_LIMITS_H

#include "shardplan/base/diag.h"

enum {
    MAX_RANK = 32,
    MAX_NESTING = 100,          /* of brackets, tuples, regions and calls */
    MAX_INSTRUCTIONS = 2000000, /* after inlining; also the number of arrays */
};

/* Of one array, so that padding and sums over a graph have room in 64 bits. It also bounds each dimension,
 * and each integer attribute. */
#define MAX_ARRAY_BYTES ((int64_t)1 << 50)
/* Of all arrays together, which leaves room for their resharded copies. */
#define MAX_PROGRAM_BYTES ((int64_t)1 << 59)

/* These report the error and return false. `what` is a plural, such as "tuples". */
bool refuse_nesting(struct diag *diag, struct place place, const char *what);
bool refuse_size(struct diag *diag, struct place place);
bool refuse_recursion(struct diag *diag, struct place place, const char *name);

#endif
