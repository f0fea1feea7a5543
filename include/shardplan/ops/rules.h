/* The rule of each op, for the op table, and what rules are written with. */
#ifndef SHARDPLAN_OPS_RULES_H
#define SHARDPLAN_OPS_RULES_H

#include "shardplan/ops/rule.h"

/* A rule with no factors yet. */
struct rule rule_new(struct arena *arena, const struct instr *instr);
int rule_add_factor(struct rule *rule, int64_t size, enum factor_kind kind);
/* These make the factor the minor one of a dimension. */
void rule_map(struct rule *rule, struct dimension_map *dimension, int factor);
void rule_map_operand(struct rule *rule, int operand, int dimension, int factor);
void rule_map_result(struct rule *rule, int result, int dimension, int factor);
/* A new parallel factor that is this dimension of every operand and result that has one. */
int rule_share_dimension(struct rule *rule, int dimension, int64_t size);

typedef void rule_function(struct rule *rule, const struct instr *instr);

/* rule_move.c */
rule_function rule_whole, rule_elementwise, rule_bitcast_convert, rule_broadcast, rule_reshape,
    rule_transpose;
rule_function rule_except_dimensions, rule_slice, rule_dynamic_update_slice, rule_pad;
rule_function rule_rng, rule_barrier, rule_manual;
/* rule_reduce.c */
rule_function rule_reduce, rule_reduce_window, rule_select_and_scatter, rule_batch_norm;
/* rule_multiply.c */
rule_function rule_dot, rule_ragged_dot, rule_convolution;
/* rule_index.c */
rule_function rule_gather, rule_scatter;
/* rule_library.c */
rule_function rule_select_top, rule_fft, rule_matrices, rule_custom_call;

/* rule_text.c: reads either notation into an empty rule. */
bool rule_parse(struct rule *rule, const char *text, struct place place, struct diag *diag);

#endif
