/* Reads a spec in any of its three notations: ours, Shardy's and XLA's. */
#ifndef SHARDPLAN_SHARDING_NOTATION_H
#define SHARDPLAN_SHARDING_NOTATION_H

#include "shardplan/sharding/pins.h"

/* The rank of a spec such as "replicated", which suits every array. */
enum { ANY_RANK = -1 };

/* How axes are found: by name in the mesh, and else by their position in the program's own mesh. */
struct notation {
    struct arena *arena;
    const struct mesh *mesh;
    const struct graph *graph; /* NULL for a text that is not the program's */
    bool exact_sizes;          /* an axis must have the size that the program gave it */
    struct diag *diag;
};

/* Fills in the pin from its text, and gives the rank that it is for. Axes of one device are dropped. */
bool pin_parse(const struct notation *notation, struct pin *pin, int *rank);
/* XLA's notation; pin_parse calls it. */
bool pin_parse_tiles(const struct notation *notation, struct pin *pin, int *rank);

/* Hints at how to plan a program whose annotations do not suit the mesh. Returns false. */
bool hint_other_mesh(const struct notation *notation);

#endif
