#include "shardplan/ops/dropout.h"

#include <stdlib.h>

#include "shardplan/ops/config.h"

bool kernel_drops_out(const struct instr *instr)
{
    static const char *const keys[] = {"dropout_rate", "dropout_probability"};
    for (int i = 0; instr->op == OP_CUSTOM_CALL && i < COUNT(keys); i++) {
        const char *rate = config_find(config_of(instr), keys[i]);
        if (rate && strtod(rate, NULL) > 0)
            return true;
    }
    return false;
}
