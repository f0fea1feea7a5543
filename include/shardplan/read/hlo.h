/* The parts of the HLO text reader. */
#ifndef SHARDPLAN_READ_HLO_H
#define SHARDPLAN_READ_HLO_H

#include "shardplan/read/statements.h"

struct hlo_reader {
    struct parsed_module parsed;
    struct hlo_scan scan;
    VEC(struct attribute) header;
    struct map empty_meshes; /* by symbol */
    struct map other_meshes; /* by symbol, the text of those that differ from the graph's */
    const char *first_mesh;

    /* The tables after the header, each by id less one. */
    VEC(const char *) files;
    VEC(struct place) locations, frames;
};

/* The line that starts the module, or NULL. */
const char *hlo_module_start(const char *text);

/* The positive number that the text starts with; else, and for NULL, 0. */
int hlo_id(const char *text);
/* NULL if the header lacks it. */
const struct attribute *hlo_header(const struct hlo_reader *reader, const char *name);
/* Reads the program's mesh from the header. */
bool hlo_read_meshes(struct hlo_reader *reader);
/* Takes labels, annotations and the like out of the statement's attributes. */
void hlo_read_annotations(struct hlo_reader *reader, struct statement *statement);
/* Once the module is assembled: donation, the annotations of outputs, and whether it is partitioned already.
 */
bool hlo_read_signature(struct hlo_reader *reader);

#endif
