/* Chips that are wired to their neighbours, as in a slice of a TPU pod. */
#ifndef SHARDPLAN_MESH_TORUS_H
#define SHARDPLAN_MESH_TORUS_H

#include "shardplan/mesh/network.h"

/* Chips are numbered in row-major order, with the longest side first. */
struct slice {
    int dimensions, devices;
    int sides[MAX_TORUS_DIMENSIONS];
    bool wraps[MAX_TORUS_DIMENSIONS];
};

/* The slice nearest to a cube that holds these devices, or the profile's largest. Without a torus, it has no
 * dimensions. */
struct slice slice_of(const struct profile *profile, int devices);

/* The paces of a group of two or more chips of one slice; the other fields are 0. */
struct group_links slice_paces(const struct link *torus, const struct slice *slice, const int *ids,
                               int count);

#endif
