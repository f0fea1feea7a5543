/* A few regular expressions that sort paths into their kinds. */
#ifndef SHARDPLAN_REPORT_PATTERNS_H
#define SHARDPLAN_REPORT_PATTERNS_H

#include "shardplan/base/fold.h"

/* Each pattern matches its members, whatever punctuation joins their words, and no name of another kind.
 * It also matches other layers' numbers and other prefixes wherever those do not decide the kind. A name that
 * has the words of an earlier one of another kind cannot be told from it, and is in no fold. */
struct folds path_patterns(struct arena *arena, const struct fold_name *names, int count);

#endif
