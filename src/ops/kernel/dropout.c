#include "shardplan/ops/dropout.h"

#include "shardplan/ops/config.h"

bool kernel_drops_out(const struct instr *instr)
{
    const char *config = instr->op == OP_CUSTOM_CALL ? config_of(instr) : "";
    return config_number(config, "dropout_rate", 0) > 0 ||
           config_number(config, "dropout_probability", 0) > 0;
}
