/* The parts of the HLO writer. */
#ifndef SHARDPLAN_WRITE_HLO_H
#define SHARDPLAN_WRITE_HLO_H

#include "shardplan/base/map.h"
#include "shardplan/plan/plan.h"
#include "shardplan/write/hlo_syntax.h"

struct hlo_writer {
    struct arena *arena;
    struct diag *diag;
    const struct plan *plan;
    struct text *out;   /* the computations that are finished */
    struct map taken;   /* names, which are unique in the module */
    struct map applied; /* the name of each region of applied code */
};

/* One computation as it is written. */
struct hlo_scope {
    struct hlo_writer *writer;
    struct text out;
    bool is_planned;          /* applied code is not, and gets no shardings */
    struct map names;         /* by value */
    const struct value *root; /* if it returns one array and no tuple */
};

/* XLA's spelling of a spec. */
void write_xla_sharding(struct text *out, const struct mesh *mesh, spec s, int rank);

/* A name that XLA accepts, and that nothing else has. */
const char *hlo_new_name(struct hlo_writer *writer, const char *wanted);
const char *hlo_name_of(const struct hlo_scope *scope, const struct value *value);
/* Whole, in applied code. */
spec hlo_spec_of(const struct hlo_scope *scope, const struct value *value);
struct value **hlo_results(struct arena *arena, const struct instr *instr);
struct hlo_type hlo_tuple_of(struct arena *arena, struct value *const *values, int count);
struct hlo_type hlo_returned(struct arena *arena, const struct region *region);

/* A line is started, given its opcode, operands and attributes by the caller, and ended. Its leaves are the
 * values that it holds. */

/* Starts a line that only helps to spell another, and returns its name. */
const char *hlo_start_helper(struct hlo_scope *scope, const char *name, const struct hlo_type *type,
                             bool is_root);
/* The same for a line that defines its leaves. */
const char *hlo_start(struct hlo_scope *scope, const char *name, const struct hlo_type *type,
                      struct value *const *leaves);
/* Ends a line with the shardings of its leaves. */
void hlo_end(struct hlo_scope *scope, const struct hlo_type *type, struct value *const *leaves);
/* The same, with the instruction's label and source line. */
void hlo_end_instr(struct hlo_scope *scope, const struct instr *instr, const struct hlo_type *type,
                   struct value *const *leaves);

/* Defines the leaves of a tuple, with get-tuple-element. Does nothing for an array. */
void hlo_unpack(struct hlo_scope *scope, const char *tuple, const struct hlo_type *type,
                struct value *const *leaves);
/* The name of a tuple, which it writes, or of an array. */
const char *hlo_pack(struct hlo_scope *scope, const struct hlo_type *type, struct value *const *leaves,
                     bool is_root);

bool hlo_write_instr(struct hlo_scope *scope, const struct instr *instr);
/* Fails, saying why HLO cannot express the instruction. */
bool hlo_refuse(struct hlo_scope *scope, const struct instr *instr, const char *what, const char *hint);
bool hlo_write_shard_map(struct hlo_scope *scope, const struct instr *instr);
bool hlo_write_control_flow(struct hlo_scope *scope, const struct instr *instr);
/* Writes the attributes that name these computations, one for each of the op's. */
void hlo_write_callees(struct hlo_scope *scope, const struct instr *instr, const char *const *names);
/* The entry, or applied code, with a parameter for each element of `parameters`. Returns its name; NULL after
 * an error. */
const char *hlo_write_function(struct hlo_writer *writer, const struct region *region,
                               const struct hlo_type *parameters, const struct hlo_type *result);
/* Writes the code the first time, and returns its name; NULL after an error. */
const char *hlo_applied_name(struct hlo_writer *writer, const struct region *region);

#endif
