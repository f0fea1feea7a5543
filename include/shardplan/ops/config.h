/* Reads a custom call's backend_config. It may be JSON or an MLIR dictionary, bare or in a string of either
 * format, so values are found by their keys rather than parsed. */
#ifndef SHARDPLAN_OPS_CONFIG_H
#define SHARDPLAN_OPS_CONFIG_H

#include "shardplan/ir/graph.h"

/* Empty if it has none. */
const char *config_of(const struct instr *instr);
/* The start of the first value under this key, past any quotes; or NULL. */
const char *config_find(const char *config, const char *key);
/* Whether that value is the word. */
bool config_is(const char *config, const char *key, const char *word);
/* True is 1, and false 0. */
double config_number(const char *config, const char *key, double absent);
/* The digits of entry `index` of a list, or of the first list within it. A number is a list of one. NULL past
 * the end. */
const char *config_entry(const char *config, const char *key, int index);
struct ints config_list(struct arena *arena, const char *config, const char *key);

#endif
