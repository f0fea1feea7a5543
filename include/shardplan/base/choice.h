/* One word out of a fixed list, as people type it. */
#ifndef SHARDPLAN_BASE_CHOICE_H
#define SHARDPLAN_BASE_CHOICE_H

#include "shardplan/base/diag.h"

/* Its position, or -1. Letter case, - and _ make no difference. NULL names are skipped. */
int choice_find(const char *typed, const char *const *names, int count);
/* The same, with the error "unknown WHAT 'typed'" and a hint. */
int choice_parse(const char *what, const char *typed, const char *const *names, int count, struct place place,
                 struct diag *diag);
/* Hints at the near miss, or else lists the names. Returns false. */
bool choice_hint(const char *typed, const char *const *names, int count, struct diag *diag);

/* A copy without the blanks around it. */
char *trimmed(struct arena *arena, const char *text, size_t length);

#endif
