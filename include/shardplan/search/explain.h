/* Why this spec, and what would each other one cost? */
#ifndef SHARDPLAN_SEARCH_EXPLAIN_H
#define SHARDPLAN_SEARCH_EXPLAIN_H

#include "shardplan/search/trial.h"

/* What a name, a label or a glob picks out, as it would in a pin. */
struct subject {
    const char *match;
    const struct value *first;
    int count; /* all of one shape */
};

struct alternative {
    spec spec;
    const struct trial
        *trial; /* the whole step planned with this pin; its description is the op's strategy */
};

struct explanation {
    struct subject subject;
    const struct outcome *outcome; /* without a pin of ours */
    spec chosen;
    const char *strategy;
    const struct pin *pin; /* the user's or the program's, which the alternatives replace; or NULL */
    struct {
        struct alternative *at;
        int count;
    } alternatives; /* the best first */
};

bool subject_find(struct arena *arena, const struct graph *graph, const char *match, struct subject *subject,
                  struct diag *diag);

bool explain(struct arena *arena, const struct outcome *outcome, struct subject subject,
             const struct trial_settings *settings, struct explanation *explanation, struct diag *diag);

#endif
