/* The formats of --emit. */
#ifndef SHARDPLAN_CLI_EMIT_H
#define SHARDPLAN_CLI_EMIT_H

#include "shardplan/cli/run.h"
#include "shardplan/search/outcome.h"

struct emission {
    struct run *run;
    struct text *out;
    const struct setup *setup;
    const struct outcome *outcome; /* may be NULL for a format of the problem, which needs no search */
};

struct format {
    const char *name;
    enum { FORMAT_OF_PLAN, FORMAT_OF_PROGRAM, FORMAT_OF_PROBLEM } subject;
    bool (*write)(const struct emission *job);
};

/* The format of --emit, if it suits the setup; else NULL with an error. */
const struct format *emit_format(struct run *run, const struct setup *setup);
/* Writes the result in that format, and sets the run's summary. */
bool emit(struct run *run, const struct format *format, const struct setup *setup,
          const struct outcome *outcome);

#endif
