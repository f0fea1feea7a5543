/* "Did you mean". */
#ifndef SHARDPLAN_BASE_SUGGEST_H
#define SHARDPLAN_BASE_SUGGEST_H

/* The name that `typed` is a near miss of, or NULL. NULL names are skipped. */
const char *suggest(const char *typed, const char *const *names, int count);

#endif
