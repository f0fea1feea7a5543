/* Reads a Hugging Face config.json. */
#ifndef SHARDPLAN_READ_CONFIG_H
#define SHARDPLAN_READ_CONFIG_H

#include "shardplan/base/file.h"
#include "shardplan/model/config.h"

/* Whether it is JSON with a "model_type", rather than a program. */
bool is_config(const struct source *source);
/* NULL with an error. */
const struct model_config *read_config(struct arena *arena, const struct source *source, struct diag *diag);

#endif
