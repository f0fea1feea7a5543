/* --uniform-layers, as edges that forbid an op to differ from the same op of the layer before. */
#ifndef SHARDPLAN_FORMULATE_UNIFORM_H
#define SHARDPLAN_FORMULATE_UNIFORM_H

#include "shardplan/formulate/space.h"

/* After the groups have their nodes. */
void tie_layers(struct space *space);

#endif
