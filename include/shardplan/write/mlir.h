/* What the parts of the StableHLO writer share. */
#ifndef SHARDPLAN_WRITE_MLIR_H
#define SHARDPLAN_WRITE_MLIR_H

#include "shardplan/base/text.h"
#include "shardplan/ir/mlir.h"
#include "shardplan/plan/plan.h"
#include "shardplan/sharding/notation.h"

/* A value of the text that is written. */
struct mlir_value {
    const char *name, *type;
};

struct mlir_writer {
    struct arena *arena;
    struct text *out;
    const struct plan *plan;
    const struct mlir_module *module;
    const char *mesh_symbol;          /* with its @ */
    const char *axis_names[MAX_AXES]; /* in quotes */
    struct own_axes axes;             /* those of the mesh that is written, which may have more of size 1 */
    struct mlir_value *values;        /* by value id: what its users read */
    bool is_per_shard;                /* within a shard_map, whose values have their own ids and no specs */
    int next_name;
    int indent;
    struct map wanted;                         /* the symbols that copied text names */
    VEC(const struct mlir_span *) definitions; /* of those symbols */
};

/* text.c */

const char *mlir_quoted(struct arena *arena, const char *name);
void mlir_begin_line(struct mlir_writer *writer);
/* Begins a line that defines `count` values, and names them. */
void mlir_begin_op(struct mlir_writer *writer, struct mlir_value *results, int count);
void mlir_put_location(struct mlir_writer *writer, struct mlir_span location);
/* ` {a, b, ours}`, after a keyword if that is not empty; nothing if there is no entry. */
void mlir_put_dictionary(struct mlir_writer *writer, const char *keyword, struct mlir_entries kept,
                         const char *ours);
/* Copies text of the input, noting the symbols that it names. Values that it defines get a prefix. */
void mlir_copy(struct mlir_writer *writer, struct mlir_span text);
/* `<@mesh, [{"x"}, {}]>` */
const char *mlir_sharding(struct mlir_writer *writer, const struct value *value);
/* Builds a value of this type from the next of `*leaves`. */
struct mlir_value mlir_pack(struct mlir_writer *writer, const struct mlir_type *type,
                            struct value *const **leaves);
/* Takes a value apart, and returns the place after the last leaf. */
struct mlir_value *mlir_unpack(struct mlir_writer *writer, const struct mlir_type *type, const char *name,
                               struct mlir_value *leaves);

/* body.c */

/* Has the value's users read `written`, behind a constraint to the value's spec. */
void mlir_constrain(struct mlir_writer *writer, const struct value *value, struct mlir_value written);
/* All but the parameters and the return. */
void mlir_write_body(struct mlir_writer *writer, const struct region *region);
void mlir_write_return(struct mlir_writer *writer, const char *op, const struct mlir_value *values,
                       int count);
/* Writes an op as it was read, and gives a value for each of the results that it has there. */
struct mlir_value *mlir_write_form(struct mlir_writer *writer, const struct mlir_form *form,
                                   struct value *const *operands);
struct mlir_value *mlir_operands_of(struct mlir_writer *writer, const struct instr *instr);
void mlir_put_names(struct mlir_writer *writer, const struct mlir_value *values, int count);
/* ` : (A, B) -> (C)` */
void mlir_put_signature(struct mlir_writer *writer, const struct instr *instr,
                        const struct mlir_value *operands, const struct mlir_value *results);

/* shard_map.c */

/* Writes nothing, and returns false, for a shard_map that was read in Shardy's spelling, and for one that
 * plan_export has put around an op with tuples. */
bool mlir_write_shard_map(struct mlir_writer *writer, const struct instr *instr);
/* One that plan_export has made. */
void mlir_write_all_reduce(struct mlir_writer *writer, const struct instr *instr);

#endif
