/* The labels still open to each variable, and what removing some implies for the rest. */
#ifndef SHARDPLAN_SOLVE_DOMAINS_H
#define SHARDPLAN_SOLVE_DOMAINS_H

#include "shardplan/solve/model.h"
#include "shardplan/solve/segment_tree.h"

struct removal {
    int variable, label;
};

struct domains {
    const struct solver_model *model;
    bool *alive;     /* by label */
    int *live_count; /* by variable */
    bool wiped_out;  /* some variable has no label left */
    struct removal *trail;
    size_t trail_length;
    int *pending, pending_count; /* variables whose removals their neighbours have not heard of */
    bool *is_pending;
    uint64_t *support;
    int64_t *excess;
    struct segment_tree row_loads;
    int64_t *work;
};

/* Starts with every label that is not forbidden, not yet propagated. Work done is added to `work`. */
struct domains domains_new(struct arena *arena, const struct solver_model *model, int64_t *work);
void domains_remove(struct domains *domains, int variable, int label);
void domains_pin(struct domains *domains, int variable, int label);

/* These two return false if a variable is left with no label. This one removes labels with no permitted
 * partner.
 */
bool domains_propagate(struct domains *domains);
/* This one also removes labels that overflow a row even if every other variable holds its least. */
bool domains_propagate_rows(struct domains *domains);

/* Goes back to when `trail_length` was `mark`, which must have been a propagated state. */
void domains_undo(struct domains *domains, size_t mark);

/* A propagated state, as a bit a label. */
uint8_t *domains_save(struct arena *arena, const struct domains *domains);
void domains_restore(struct domains *domains, const uint8_t *saved);
bool domains_allow(const struct domains *domains, const int *labels);
/* The variable's live label of least score; the first among equals. */
int domains_best(const struct domains *domains, const struct variable *variable, const double *scores);

#endif
