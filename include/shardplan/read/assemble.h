/* The parts of parsed_assemble. */
#ifndef SHARDPLAN_READ_ASSEMBLE_H
#define SHARDPLAN_READ_ASSEMBLE_H

#include "shardplan/read/statements.h"

/* What a statement's name stands for. */
struct binding {
    const struct hlo_type *type;
    struct value **leaves;
    const struct assembly *started; /* for the first half of an asynchronous op */
};

/* One statement on its way into a region. */
struct assembly {
    struct parsed_module *parsed;
    struct region *region;
    int depth; /* of calls */
    const struct statement *statement;
    const struct binding *operands;
    struct binding result;
};

bool assemble_computation(struct parsed_module *parsed, struct computation *computation, struct place caller,
                          int depth);
/* Sets the result, and appends whatever instructions the statement stands for. */
bool assemble_statement(struct assembly *a);

/* An instruction with the statement's name, places and operands, and with results of this type. */
struct instr *assembly_instr(struct assembly *a, enum op op, const struct hlo_type *type);
/* Gives the results the statement's labels and annotations, appends the instruction, and makes it the result.
 */
bool assembly_place(struct assembly *a, struct instr *instr, const struct hlo_type *type);

bool assemble_attributes(struct assembly *a, struct instr *instr);
/* `returned` gets the type that the last callee returns, if there is one. */
bool assemble_callees(struct assembly *a, struct instr *instr, const struct hlo_type **returned);
/* Converts the float operands of an op to the precision that it is stated to work in. */
void assemble_conversions(struct assembly *a, struct instr *instr);
bool assemble_constant(struct assembly *a);
bool assemble_bitcast(struct assembly *a);

/* Custom calls that only speak to the partitioner: constraints, and the edges of a shard_map. */
bool is_partitioner_call(const struct statement *statement);
bool assemble_partitioner_call(struct assembly *a);
/* Turns a call of per-device code into an OP_MANUAL, and refuses any other reader of per-device values. */
bool assemble_manual(struct assembly *a, struct instr *instr);

#endif
