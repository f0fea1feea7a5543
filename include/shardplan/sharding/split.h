/* A strategy before it is worked out: which mesh axis splits which factor of a rule. */
#ifndef SHARDPLAN_SHARDING_SPLIT_H
#define SHARDPLAN_SHARDING_SPLIT_H

#include "shardplan/sharding/strategy.h"

/* Axes and what each splits. Of two that split the same thing, the earlier is the major one. */
struct placing {
    int count;
    struct placed_axis {
        int axis, target;
    } at[MAX_SPLIT_AXES];
};

struct split {
    struct placing factors;
    struct placing scatter; /* the axes that finish by reduce-scatter, and into which result dimension */
    unsigned partial_operands;
    bool partial_result;
};

/* One op on one mesh. */
struct splitter {
    struct arena *arena;
    const struct mesh *mesh;
    const struct options *options;
    const struct target *target;
    const struct rule *rule;
    /* What the options' switches demand of a dot, lowered to what this one can do. */
    int least_batch_factors, least_devices;
};

struct splitter splitter_new(struct arena *arena, const struct mesh *mesh, const struct options *options,
                             const struct target *target, const struct rule *rule);

struct placing placing_with(struct placing placing, int axis, int target);
unsigned placing_axes(const struct placing *placing);
/* The axes that split one target. */
unsigned placing_axes_of(const struct placing *placing, int target);

/* The axes along which devices are left with different terms of some result, and of this one. */
unsigned split_reduced(const struct rule *rule, const struct split *split);
unsigned split_reduced_in(const struct rule *rule, const struct split *split, int result);
/* The first result that is a sum, if all of those can finish by the same reduce-scatter; else -1. */
int split_scattered_result(const struct rule *rule, const struct split *split);
int split_batch_factors(const struct rule *rule, const struct split *split);
/* Whether the op's result may be left a partial sum. */
bool op_makes_partial(const struct rule *rule);

/* Fills `specs` with the operands' and then the results'. */
void split_specs(const struct rule *rule, const struct split *split, spec *specs);
/* What is wrong with a split that has these specs, as a clause for the user; NULL if nothing is. */
const char *split_fault(const struct splitter *splitter, const struct split *split, const spec *specs);
/* On one device. */
double split_flops(const struct mesh *mesh, const struct rule *rule, const struct split *split);
/* Prices a split without fault. The specs are copied. */
struct strategy split_strategy(const struct splitter *splitter, const struct split *split, const spec *specs);

struct strategies splitter_list(const struct splitter *splitter, unsigned extras);
/* Fills in the specs that follow from one array's, as catalog_strategy_with says; false if none do. */
bool splitter_complete(const struct splitter *splitter, int array, spec s, unsigned extras, spec *specs);
/* NULL, with the reason in `why`, if no strategy has these specs. */
const struct strategy *splitter_match(const struct splitter *splitter, const spec *specs, const char **why);

#endif
