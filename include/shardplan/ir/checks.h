/* The shape checks of the op table, and what they share. */
#ifndef SHARDPLAN_IR_CHECKS_H
#define SHARDPLAN_IR_CHECKS_H

#include "shardplan/ir/graph.h"

typedef bool op_check(struct arena *arena, struct instr *instr, struct diag *diag);

op_check check_real_part, check_elementwise, check_clamp, check_compare, check_complex, check_convert,
    check_predicate, check_select, check_map, check_given, check_iota, check_bitcast, check_bitcast_convert,
    check_broadcast, check_reshape, check_transpose, check_reverse, check_slice, check_dynamic_slice,
    check_dynamic_update_slice, check_pad, check_concatenate, check_dot, check_ragged_dot, check_convolution,
    check_gather, check_scatter, check_reduce, check_reduce_window, check_select_and_scatter, check_sort,
    check_topk, check_fft, check_cholesky, check_triangular_solve, check_batch_norm, check_rng_bit_generator,
    check_identity, check_after_all, check_while, check_conditional, check_manual, check_call;

#endif
