/* A program as HLO text and the JSON graph both list it: named statements, in any order, with tuples. */
#ifndef SHARDPLAN_READ_STATEMENTS_H
#define SHARDPLAN_READ_STATEMENTS_H

#include "shardplan/base/map.h"
#include "shardplan/read/hlo_scan.h"

/* `name=text`, in HLO's spelling. For a callee, the text is the name of one computation. */
struct attribute {
    const char *name, *text;
    struct place place;
};

/* One for each leaf, or one for them all. NULL stands for none. */
struct leaf_texts {
    const char **at;
    int count, capacity;
};

/* A leaf's entry, or NULL. */
const char *leaf_text(struct leaf_texts texts, int leaf);

struct statement {
    const char *name;
    enum op op;
    const char *opcode;          /* as written; it tells tuple and the like apart, which are OP_UNKNOWN */
    const struct hlo_type *type; /* NULL: to be inferred */
    VEC(const char *) operands;
    VEC(struct attribute) attributes, callees;
    int64_t parameter_number; /* negative: the next that is free */
    const char *literal, *target, *rule_text, *sharding_group;
    bool has_side_effect;
    struct leaf_texts labels, annotations, operand_annotations;
    struct place place, user_source;
};

struct computation {
    const char *name;
    struct place place;
    VEC(struct statement *) statements;
    const struct statement *root;

    /* Set as it is assembled. */
    struct region *region;
    bool is_done;
    struct hlo_type parameters, result;
};

struct parsed_module {
    struct arena *arena; /* for the graph, and so for the statements' names, types, labels and annotations */
    struct arena *scratch;    /* for the rest of the module */
    struct arena *unfinished; /* for instructions and regions, which finishing copies */
    struct diag *diag;
    struct graph *graph;
    struct map computations; /* by name */
    VEC(const char *) computation_names;
    struct computation *entry;
    bool is_optimised; /* XLA's passes have been over it, so an op's floats may differ in precision */

    /* Set as it is assembled. */
    struct map result_annotations; /* the constraints by which JAX annotates a function's results */
    int64_t passed;                /* how many arrays and tuples statements have read */
};

struct parsed_module parsed_new(struct arena *arena, enum graph_format format, struct diag *diag);
bool parsed_add(struct parsed_module *parsed, struct computation *computation);
/* Makes the graph's regions and its signature, with no donation and no annotations on outputs. */
bool parsed_assemble(struct parsed_module *parsed);
/* Frees the module and, if all went well so far, finishes the graph. */
struct graph *parsed_finish(struct parsed_module *parsed, bool ok);

/* Whether an attribute of this name gives computations to such an op. */
bool names_callees(enum op op, const char *name);
/* Those names, for a hint; NULL past the last. */
const char *callee_role(enum op op, int index);

#endif
