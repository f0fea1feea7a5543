/* Quantities as people write and read them. */
#ifndef SHARDPLAN_BASE_UNITS_H
#define SHARDPLAN_BASE_UNITS_H

#include "shardplan/base/diag.h"

enum quantity {
    QUANTITY_NUMBER,
    QUANTITY_BYTES,
    QUANTITY_SECONDS,
    QUANTITY_BANDWIDTH,
    QUANTITY_FLOPS,
    QUANTITY_FRACTION
};

/* "80 GiB", "5us", "2 TB/s", "312 TFLOP/s", "0.1%" or a bare number; finite and not negative. */
bool quantity_parse(const char *text, enum quantity kind, struct place place, double *value,
                    struct diag *diag);
/* A whole number within bounds; "1e3" and "4.0" count. */
bool count_parse(const char *text, int64_t least, int64_t most, struct place place, int64_t *value,
                 struct diag *diag);
/* Three or four significant digits and a unit: "78.1 GiB", "3.06 s". */
const char *quantity_text(struct arena *arena, enum quantity kind, double value);

#endif
