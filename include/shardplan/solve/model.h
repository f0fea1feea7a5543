/* A problem in the solver's form. A group stands for one or more of the problem's nodes. */
#ifndef SHARDPLAN_SOLVE_MODEL_H
#define SHARDPLAN_SOLVE_MODEL_H

#include "shardplan/solve/table.h"

struct link {
    int groups[2];
    struct table *table;    /* the first group's classes by the second's */
    const int *class_of[2]; /* padded, once the model is indexed */
};

/* A link as one of its groups sees it. */
struct arc {
    int other;
    int rows, stride; /* these and `values` repeat the table's, which a sweep would wait for */
    const double *values;
    const struct table *table; /* this group's classes by the other's */
    const int *class_of, *other_class_of;
    size_t received, sent; /* where its two messages are kept */
};

/* Bytes held in the rows from `first` to before `end`. */
struct load {
    int group, first, end;
    const int64_t *bytes;
};

struct group {
    int label_count;
    const int64_t *costs;
    size_t first_label; /* in arrays over the padded labels of all groups */
    struct {
        struct arc *at;
        int count;
    } arcs;            /* those to earlier groups come first */
    int earlier_count; /* of arcs */
    struct {
        const struct load *at;
        int count;
    } loads;
};

struct model {
    struct group *groups;
    int group_count;
    VEC(struct link) links;
    VEC(struct load) loads;
    int64_t base_cost; /* of every labeling */
    int64_t *capacity; /* by row */
    int row_count;
    /* The rest is filled in by model_index, as are each group's arcs and loads. */
    int64_t ceiling;      /* no permitted labeling costs more */
    int64_t memory_scale; /* the size of the largest capacity, and at least 1 */
    size_t label_total, message_total;
    size_t backward_total; /* messages from later groups to earlier ones are kept first */
    int most_labels;       /* of a group; padded, and so enough for its classes too */
    int64_t cell_total;
};

/* Where a group goes in a rewritten model. */
struct image {
    int group;           /* or FIXED */
    const int *label_of; /* this group's label for each of the new group's; just one if FIXED */
    bool leads;          /* its label tells the new group's */
};

enum { FIXED = -1 };

struct mapping {
    struct image *images; /* by old group */
    int old_count;
    VEC(int) label_counts; /* by new group */
};

/* Group n is node n, with the same labels. Only model_rewrite can use it, for it is not indexed. */
struct model *model_from_problem(struct store *store, const struct problem *problem);
/* The same labels and rows, with every permitted cost zero. It is not indexed either. */
struct model *model_without_costs(struct store *store, const struct model *model);
/* Links must go from an earlier group to a later, and loads be in the order of their groups. */
void model_index(struct arena *arena, struct model *model);

struct mapping mapping_new(struct arena *arena, const struct model *model);
/* Returns the new group. */
int mapping_add_group(struct arena *arena, struct mapping *mapping, int label_count);
void mapping_expand(const struct mapping *mapping, const int *labels, int *old_labels);
/* The model whose labelings cost and hold what their expansions do. */
struct model *model_rewrite(struct store *store, const struct model *model, const struct mapping *mapping);

int64_t model_cost(const struct model *model, const int *labels);
/* Fills in bytes held less capacity for each row, with room for one more, and returns the largest or zero. */
int64_t model_excess(const struct model *model, const int *labels, int64_t *excess);

static inline int64_t arc_cost(const struct arc *arc, int label, int other_label)
{
    return table_cell(arc->table, arc->class_of[label], arc->other_class_of[other_label]);
}

#endif
