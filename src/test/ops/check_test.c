/* Each op's shape check, against the shapes that XLA's operation semantics give. */
#include <string.h>

#include "shardplan/base/text.h"
#include "shardplan/test/command.h"
#include "shardplan/test/graphs.h"
#include "shardplan/test/suite.h"

#define CONV "convolution(a, b), dim_labels=b01f_01io->b01f"
#define GATHER "gather(a, b), index_vector_dim=1, start_index_map={0}, "
#define SCATTER "scatter(a, b, c), to_apply=sum, index_vector_dim=1, scatter_dims_to_operand_dims={0}, "
#define MATMUL "lhs_contracting_dims={1}, rhs_contracting_dims={0}"

struct row {
    const char *operands; /* named a, b, c... */
    const char *op, *want;
};

static const char *program(struct row row)
{
    struct text text = {.arena = test_arena};
    text_put(&text, "HloModule m\n"
                    "sum { x = f32[] parameter(0) y = f32[] parameter(1) z = add(x, y) }\n"
                    "less { x = f32[] parameter(0) y = f32[] parameter(1) z = compare(x, y), direction=LT }\n"
                    "twice { x = f32[4] parameter(0) z = add(x, x) }\n"
                    "narrow { x = f32[4] parameter(0) z = bf16[4] convert(x) }\n"
                    "ever { x = f32[4] parameter(0) z = pred[] constant(true) }\n"
                    "ENTRY e {\n");
    const char *at = row.operands;
    for (int i = 0; *at; i++) {
        int length = (int)strcspn(at, " ");
        text_printf(&text, "%c = %.*s parameter(%d)\n", 'a' + i, length, at, i);
        at += length + (at[length] == ' ');
    }
    text_printf(&text, "ROOT r = %s }", row.op);
    return text_string(&text);
}

static const struct row inferred[] = {
    {"f32[4,8] f32[4,8]", "add(a, b)", "f32[4,8]"},
    {"c64[4]", "abs(a)", "f32[4]"},
    {"c128[4]", "imag(a)", "f64[4]"},
    {"f64[4] f64[4]", "complex(a, b)", "c128[4]"},
    {"f32[4]", "is-finite(a)", "pred[4]"},
    {"s32[4] s32[4]", "compare(a, b), direction=NE", "pred[4]"},
    {"pred[] u8[4] u8[4]", "select(a, b, c)", "u8[4]"},
    {"f32[] f32[4] f32[4]", "clamp(a, b, c)", "f32[4]"},
    {"f32[4] f32[4]", "map(a, b), dimensions={0}, to_apply=less", "pred[4]"},
    {"f32[4]", "u8[4,4] bitcast-convert(a)", "u8[4,4]"},
    {"s4[3,8]", "u32[3] bitcast-convert(a)", "u32[3]"},
    {"pred[8]", "u8[] bitcast-convert(a)", "u8[]"},
    {"f32[1,8]", "f32[8,2,4] broadcast(a), dimensions={2,0}", "f32[8,2,4]"},
    {"f32[2,3,5]", "transpose(a), dimensions={2,0,1}", "f32[5,2,3]"},
    {"f32[2,3]", "reverse(a), dimensions={1}", "f32[2,3]"},
    {"f32[10,7]", "slice(a), slice={[1:10:4], [7:7]}", "f32[3,0]"},
    {"f32[8,8] s32[] u32[]", "dynamic-slice(a, b, c), dynamic_slice_sizes={2,8}", "f32[2,8]"},
    {"f32[8] f32[2] s32[]", "dynamic-update-slice(a, b, c)", "f32[8]"},
    {"f32[4,0,5] f32[]", "pad(a, b), padding=1_2_3x1_1_9x-1_-2", "f32[16,2,2]"},
    {"f32[2,3] f32[2,0] f32[2,4]", "concatenate(a, b, c), dimensions={1}", "f32[2,7]"},
    {"f32[3,2,5] f32[5,7,2]",
     "dot(a, b), lhs_batch_dims={1}, rhs_batch_dims={2}, lhs_contracting_dims={2}, rhs_contracting_dims={0}",
     "f32[2,3,7]"},
    {"s8[2,3] s8[3,4]", "s32[2,4] dot(a, b), " MATMUL, "s32[2,4]"},
    {"f32[6,4] f32[3,4,5] s32[3]",
     "ragged-dot(a, b, c), lhs_contracting_dims={1}, rhs_contracting_dims={1}, lhs_ragged_dims={0}, "
     "rhs_group_dims={0}",
     "f32[6,5]"},
    {"f32[6,4] f32[4,5] s32[3]", "ragged-dot(a, b, c), " MATMUL ", lhs_ragged_dims={1}", "f32[3,6,5]"},
    {"f32[8,9,9,3] f32[3,3,3,16]", CONV, "f32[8,7,7,16]"},
    {"f32[8,7,7,4] f32[3,3,2,6]",
     CONV ", feature_group_count=2, window={size=3x3 stride=1x2 pad=1_2x0_0 lhs_dilate=2x1 rhs_dilate=1x2}",
     "f32[8,14,2,6]"},
    {"f32[8,2,2,3] f32[3,3,3,4]", CONV ", batch_group_count=4", "f32[2,0,0,4]"},
    {"f32[100,16] s32[8]", GATHER "offset_dims={0}, collapsed_slice_dims={0}, slice_sizes={1,4}", "f32[4,8]"},
    {"f32[100,8] s32[8,1]",
     GATHER "offset_dims={1}, operand_batching_dims={1}, start_indices_batching_dims={0}, slice_sizes={5,1}",
     "f32[8,5]"},
    {"f32[100,16] s32[8,1] f32[8,4]", SCATTER "update_window_dims={1}, inserted_window_dims={0}",
     "f32[100,16]"},
    {"f32[2,3,5] f32[]", "reduce(a, b), dimensions={2,0}, to_apply=sum", "f32[3]"},
    {"f32[9,8] f32[]", "reduce-window(a, b), window={size=3x2 stride=2x2}, to_apply=sum", "f32[4,4]"},
    {"f32[8] f32[4] f32[]", "select-and-scatter(a, b, c), window={size=2 stride=2}, scatter=sum, select=less",
     "f32[8]"},
    {"f32[2,8]", "sort(a), to_apply=less", "f32[2,8]"},
    {"bf16[2,8]", "topk(a), k=3", "bf16[2,3] s32[2,3]"},
    {"f32[2,8]", "fft(a), fft_type=RFFT, fft_length={8}", "c64[2,5]"},
    {"c128[2,5]", "fft(a), fft_type=IRFFT, fft_length={2,9}", "f64[2,9]"},
    {"f32[2,4,4]", "cholesky(a), lower=true", "f32[2,4,4]"},
    {"f32[4,4] f32[4,9]", "triangular-solve(a, b), left_side=true", "f32[4,9]"},
    {"f32[4,4] f32[9,4]", "triangular-solve(a, b)", "f32[9,4]"},
    {"f32[8,3] f32[3] f32[3]", "batch-norm-training(a, b, c), feature_index=1", "f32[8,3] f32[3] f32[3]"},
    {"f32[8,3] f32[3]", "batch-norm-inference(a, b, b, b, b), feature_index=1", "f32[8,3]"},
    {"f32[8,3] f32[3]", "batch-norm-grad(a, b, b, b, a), feature_index=1", "f32[8,3] f32[3] f32[3]"},
    {"u64[2]", "(u64[2], u32[9]) rng-bit-generator(a)", "u64[2] u32[9]"},
    {"(f32[2],s32[])", "opt-barrier(a)", "f32[2] s32[]"},
    {"", "after-all()", "token[]"},
    {"f32[4]", "while(a), condition=ever, body=twice", "f32[4]"},
    {"s32[] f32[4]", "conditional(a, b), branch_computations={narrow}", "bf16[4]"},
    {"f32[4]", "call(a), to_apply=narrow", "bf16[4]"},
};

START_TEST(shape_is_inferred)
{
    const struct instr *end = region_return(test_graph(program(inferred[_i]))->entry);
    struct text shapes = {.arena = test_arena};
    for (int i = 0; i < end->operand_count; i++)
        text_printf(&shapes, "%s%s", i ? " " : "", shape_text(test_arena, end->operands[i]->shape));
    ck_assert_str_eq(text_string(&shapes), inferred[_i].want);
}
END_TEST

static const struct row refused[] = {
    {"f32[4]", "f32[5] negate(a)", "written f32[5], but its operands make it f32[4]"},
    {"f32[4]", "bf16[4] negate(a)", "written bf16[4]"},
    {"f32[4]", "(f32[4], f32[4]) negate(a)", "makes 1 array"},
    {"f32[4]", "add(a)", "takes 2 operands, not 1"},
    {"f32[4] f32[]", "add(a, b)", "differ in size"},
    {"f32[4] bf16[4]", "add(a, b)", "differ in type"},
    {"f32[4] s32[]", "pad(a, b), padding=0_0", "differ in type"},
    {"f32[4]", "compare(a, a)", "needs direction"},
    {"f32[4]", "select(a, a, a)", "of type pred"},
    {"f32[2] f32[4]", "clamp(a, b, b)", "must be a scalar or"},
    {"f32[4]", "convert(a)", "needs a shape"},
    {"", "f32[4] map(), to_apply=sum", "needs an operand"},
    {"f32[4]", "map(a), to_apply=sum", "must take 1 scalars"},
    {"", "s32[4] iota(), iota_dimension=1", "dimension 1 of an array that has 1"},
    {"u8[3]", "f32[] bitcast-convert(a)", "last dimension must be 4"},
    {"token[]", "f32[] bitcast-convert(a)", "no bits"},
    {"pred[2,8]", "u8[3] bitcast-convert(a)", "only its last dimension"},
    {"f32[4]", "f32[4,8] broadcast(a), dimensions={1}", "does not have the size"},
    {"f32[4]", "f32[4,8] broadcast(a), dimensions={0,1}", "has 2 entries, and needs 1"},
    {"f32[4]", "f32[5] reshape(a)", "has 5 elements"},
    {"f32[4,4]", "transpose(a), dimensions={0,0}", "already used"},
    {"f32[4]", "slice(a), slice={[2:5]}", "does not lie within"},
    {"f32[4]", "slice(a), slice={[0:4:0]}", "slice has 0 where the least is 1"},
    {"f32[4]", "dynamic-slice(a), dynamic_slice_sizes={2}", "a start index for each"},
    {"f32[4] f32[]", "dynamic-slice(a, b), dynamic_slice_sizes={2}", "integer scalar"},
    {"f32[4] f32[5] s32[]", "dynamic-update-slice(a, b, c)", "does not fit"},
    {"f32[4]", "pad(a, a), padding=0_0", "must be a scalar"},
    {"f32[4] f32[]", "pad(a, b), padding=-3_-3", "negative size"},
    {"f32[1000000] f32[]", "pad(a, b), padding=0_0_1000000000000000", "too large"},
    {"f32[4] f32[]", "pad(a, b), padding=9223372036854775807_1", "too large"},
    {"", "f32[4] concatenate(), dimensions={0}", "needs an operand"},
    {"f32[2,3] f32[3,3]", "concatenate(a, b), dimensions={1}", "may differ only in dimension 1"},
    {"f32[2,3] f32[4,5]", "dot(a, b), " MATMUL, "sizes are 3 and 4"},
    {"f32[2,3] f32[3,5]", "dot(a, b), lhs_contracting_dims={1}", "differ in length"},
    {"f32[100000000000]", "dot(a, a)", "too large"},
    {"f32[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1]", "dot(a, a)", "34 dimensions"},
    {"f32[6,4] f32[4,5] s32[]", "ragged-dot(a, b, c), " MATMUL ", lhs_ragged_dims={1}",
     "sizes of the groups"},
    {"f32[6,4] f32[4,5] s32[2]", "ragged-dot(a, b, c), " MATMUL ", lhs_ragged_dims={0}",
     "needs rhs_group_dims"},
    {"f32[8,9,9,3] f32[3,3]", CONV, "one rank"},
    {"f32[8,9,9,3] f32[3,3,3,16]", "convolution(a, b)", "needs dim_labels"},
    {"f32[8,9,9,3] f32[3,3,4,16]", CONV, "the input has 3 features"},
    {"f32[8,9,9,3] f32[3,3,3,16]", CONV ", window={size=2x2}", "not that of its kernel"},
    {"f32[8,9,9,3] f32[3,3,3,16]", CONV ", window={stride=2}", "window has 1 entries"},
    {"f32[8,9,9,3] f32[3,3,3,16]", CONV ", feature_group_count=0", "must be positive"},
    {"f32[8,9,9,3] f32[3,3,3,15]", CONV ", batch_group_count=3", "do not divide"},
    {"f32[8,9,9,3] f32[3,3,3,16]", CONV ", window={lhs_dilate=1x1000000000000000}", "dilated too far"},
    {"f32[9,4] f32[8]", GATHER "slice_sizes={1,4}", "must be integers"},
    {"f32[9,4] s32[]", GATHER "slice_sizes={1,4}", "past the rank"},
    {"f32[9,4] s32[8]", GATHER "offset_dims={1}, collapsed_slice_dims={0}, slice_sizes={2,4}",
     "too large in dimension 0"},
    {"f32[9,4] s32[8]", GATHER "offset_dims={2,1}, slice_sizes={1,4}", "rising order"},
    {"f32[9,4] s32[8,1]", GATHER "operand_batching_dims={1}, start_indices_batching_dims={0}",
     "another size"},
    {"f32[9,4] s32[8,1] f32[7,4]", SCATTER "update_window_dims={1}, inserted_window_dims={0}",
     "updates does not suit"},
    {"f32[9,4] s32[8,1] f32[8,4]", SCATTER "inserted_window_dims={0}", "needs update_window_dims"},
    {"f32[4]", "scatter(a, a), to_apply=sum", "then indices"},
    {"f32[4]", "reduce(a), dimensions={0}, to_apply=sum", "an initial value"},
    {"f32[4] f32[]", "reduce(a, b), dimensions={0}", "needs to_apply"},
    {"f32[8] f32[3] f32[]", "select-and-scatter(a, b, c), window={size=2}, select=less, scatter=sum",
     "for each window"},
    {"", "sort(), to_apply=less", "needs an operand"},
    {"f32[4]", "topk(a), k=5", "k is more"},
    {"c64[]", "fft(a), fft_type=FFT, fft_length={1}", "not be a scalar"},
    {"f32[4,5]", "cholesky(a)", "square"},
    {"f32[4,4] f32[4,9]", "triangular-solve(a, b)", "only in dimension 0"},
    {"f32[8,3] f32[8]", "batch-norm-training(a, b, b), feature_index=1", "must be f32[3]"},
    {"f32[4]", "while(a), body=twice", "needs a condition"},
    {"f32[4]", "while(a), condition=twice, body=twice", "must return pred[]"},
    {"f32[4]", "while(a), condition=ever, body=narrow", "returns bf16[4] in place of f32[4]"},
    {"f32[5]", "while(a), condition=ever, body=twice", "takes f32[4] where it passes f32[5]"},
    {"f32[4]", "while(a), condition=ever, body=twice, known_trip_count=-1", "negative"},
    {"pred[]", "conditional(a)", "its branches"},
    {"f32[] f32[4]", "conditional(a, b), branch_computations={twice}", "selector"},
    {"pred[] f32[4]", "conditional(a, b), true_computation=twice, false_computation=twice",
     "passes 1 arrays"},
    {"pred[] f32[4]", "conditional(a, b, b), true_computation=twice, false_computation=narrow",
     "in place of"},
    {"f32[4]", "f32[4] call(a)", "needs to_apply"},
    {"f32[4]", "(f32[4], f32[4]) call(a), to_apply=twice", "returns 1"},
};

START_TEST(misuse_is_refused)
{
    assert_contains(test_graph_error(program(refused[_i])).message, refused[_i].want);
}
END_TEST

SUITE(shapes)
{
    tcase_add_loop_test(tc, shape_is_inferred, 0, COUNT(inferred));
    tcase_add_loop_test(tc, misuse_is_refused, 0, COUNT(refused));
}
