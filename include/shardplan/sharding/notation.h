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
    bool is_trial; /* of a mesh for a hint, so it looks for no further one */
};

/* Fills in the pin from its text, and gives the rank that it is for. Axes of one device are dropped. */
bool pin_parse(const struct notation *notation, struct pin *pin, int *rank);
/* XLA's notation; pin_parse calls it. */
bool pin_parse_tiles(const struct notation *notation, struct pin *pin, int *rank);

/* own_mesh.c */

/* A mesh as the program writes it. */
struct own_axes {
    struct graph_axis *at;
    int count, capacity;
};

/* An axis of one device that only the program has is dropped. */
enum { NO_AXIS = -1, DROPPED_AXIS = -2 };

/* Those of its first mesh; none for NULL. */
struct own_axes first_mesh_axes(const struct graph *graph);
bool parse_own_axes(struct arena *arena, const char **at, struct own_axes *axes);
const struct graph_axis *own_axis_named(struct own_axes axes, const char *name);
/* The axis of our mesh that stands for one of `axes`. */
int match_own_axis(const struct notation *notation, struct own_axes axes, const struct graph_axis *own);
/* Hints at a mesh that suits all the program's annotations, given one for these axes, or for so many devices.
 * Returns false. */
bool hint_other_mesh(const struct notation *notation, struct own_axes axes, int devices);

/* pin_groups.c */

/* `group` starts with the group's number. */
void annotation_add_group(struct arena *arena, struct annotation *annotation, const char *group,
                          struct place place);
/* Gives the members of each group the pin that one of them has. */
bool pins_bind_groups(struct arena *arena, const struct graph *graph, struct pins *pins, struct diag *diag);

#endif
