/* The errors for a program past the limits. */
#include "shardplan/ir/limits.h"

bool refuse_nesting(struct diag *diag, struct place place, const char *what)
{
    return diag_error(diag, place, "%s are nested too deeply", what) ||
           diag_hint(diag, "the limit is %d levels", MAX_NESTING);
}

bool refuse_size(struct diag *diag, struct place place)
{
    return diag_error(diag, place, "with its calls inlined, the program has over %d instructions",
                      MAX_INSTRUCTIONS) ||
           diag_hint(diag, "write repeated layers as a loop, as jax.lax.scan does");
}

bool refuse_recursion(struct diag *diag, struct place place, const char *name)
{
    return diag_error(diag, place, "'%s' calls itself", name) ||
           diag_hint(diag, "write the recursion as a while loop");
}
