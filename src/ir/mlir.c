/* What the StableHLO reader and writer must agree on. */
#include "shardplan/ir/mlir.h"

#include <string.h>

bool mlir_is_rebuilt(enum op op)
{
    return op == OP_WHILE || op == OP_CONDITIONAL || op == OP_OPT_BARRIER;
}

bool mlir_is_name_character(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || c == '_' ||
           c == '.' || c == '$';
}

const char *mlir_string_end(const char *quote)
{
    for (const char *at = quote + 1;; at += 2) {
        at += strcspn(at, "\"\\\n");
        if (*at == '"')
            return at + 1;
        if (*at != '\\' || !at[1])
            return NULL;
    }
}

const struct mlir_type **mlir_type_leaves(const struct mlir_type *type, const struct mlir_type **leaves)
{
    if (type->shape.type)
        *leaves++ = type;
    EACH (element, type->elements)
        leaves = mlir_type_leaves(*element, leaves);
    return leaves;
}
