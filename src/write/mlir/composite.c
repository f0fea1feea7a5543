/* jax.export writes an op of CHLO as a composite, whose decomposition is a function of the original's sizes.
 * With other sizes it is written as that op again. */
#include <inttypes.h>
#include <string.h>

#include "shardplan/base/token.h"
#include "shardplan/ops/op.h"
#include "shardplan/write/mlir_made.h"

static const char *find_within(struct mlir_span span, const char *word)
{
    for (const char *at = span.at; at + strlen(word) <= span.end; at++)
        if (starts_with(at, word))
            return at;
    return NULL;
}

/* The composite has ["DEFAULT", "HIGHEST"]. */
static void put_precisions(struct text *out, struct mlir_span text)
{
    const char *at = find_within(text, "precision_config = [\"");
    if (!at)
        return;
    text_put(out, ", precision_config = [");
    for (const char *comma = ""; (at = strpbrk(at, "\"]")) && *at == '"'; comma = ", ") {
        int length = (int)strcspn(++at, "\"");
        text_printf(out, "%s#chlo<precision %.*s>", comma, length, at);
        at += length + (at[length] != '\0');
    }
    text_put(out, "]");
}

static void put_ragged_dot_attributes(struct text *out, const struct instr *instr)
{
    const char *comma = "";
    text_put(out, "ragged_dot_dimension_numbers = #chlo.ragged_dot<");
    EACH (row, op_info(OP_RAGGED_DOT)->attrs) {
        struct ints numbers = row->generic ? attr_ints(instr, row->key) : (struct ints){0};
        for (int i = 0; i < numbers.count; i++)
            text_printf(out, "%s%" PRId64 "%s",
                        i ? ", " : arena_printf(out->arena, "%s%s = [", comma, row->generic), numbers.at[i],
                        i + 1 == numbers.count ? "]" : "");
        comma = numbers.count ? ", " : comma;
    }
    text_put(out, ">");
    put_precisions(out, instr->mlir->text);
}

bool mlir_is_composite(const struct instr *instr)
{
    const char *name = instr->mlir->text.at;
    return starts_with(name + (*name == '"'), "stablehlo.composite") &&
           find_within(instr->mlir->text, "\"chlo.");
}

void mlir_write_composite(struct mlir_writer *writer, const struct instr *instr)
{
    const char *name = find_within(instr->mlir->text, "\"chlo.");
    struct text attributes = {.arena = writer->arena};
    if (instr->op == OP_TOPK)
        text_printf(&attributes, "k = %" PRId64 " : i64", attr_int(instr, ATTR_K, 1));
    if (instr->op == OP_RAGGED_DOT)
        put_ragged_dot_attributes(&attributes, instr);
    const struct mlir_value *operands = mlir_operands_of(writer, instr);
    struct mlir_value *results = NEW(writer->arena, struct mlir_value, instr->result_count);
    for (int i = 0; i < instr->result_count; i++)
        results[i].type =
            mlir_resized(writer->arena, instr->mlir->results.at[i]->text, instr->results[i].shape);
    mlir_begin_op(writer, results, instr->result_count);
    text_printf(writer->out, "%.*s(", (int)(mlir_string_end(name) - name), name);
    mlir_put_names(writer, operands, instr->operand_count);
    text_put(writer->out, ")");
    mlir_put_dictionary(writer, "", (struct mlir_entries){0}, text_string(&attributes));
    mlir_put_signature(writer, instr, operands, results);
    mlir_put_location(writer, instr->mlir->location);
    for (int i = 0; i < instr->result_count; i++)
        mlir_constrain(writer, &instr->results[i], results[i]);
}
