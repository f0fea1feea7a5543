#include "shardplan/transform/resize.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "shardplan/ops/hlo.h"
#include "shardplan/ops/kernel.h"

static struct hlo_type with_shapes(struct arena *arena, struct hlo_type type, struct value *const *leaves)
{
    struct hlo_type *elements = NEW(arena, struct hlo_type, type.count);
    for (int i = 0; i < type.count; i++)
        elements[i] = with_shapes(arena, type.elements[i], leaves + type.elements[i].first_leaf);
    type.elements = elements;
    if (!type.is_tuple)
        type.shape = leaves[0]->shape;
    return type;
}

/* Each pair of square brackets in the text gets the sizes of the next operand. */
static const char *with_operand_sizes(struct arena *arena, const char *types, const struct instr *instr)
{
    struct text text = {.arena = arena};
    for (int i = 0; i < instr->operand_count && strchr(types, '['); i++) {
        struct shape shape = instr->operands[i]->shape;
        text_append(&text, types, strcspn(types, "[") + 1);
        for (int d = 0; d < shape.rank; d++)
            text_printf(&text, "%s%" PRId64, d ? "," : "", shape.size[d]);
        types += strcspn(types, "[");
        types += strcspn(types, "]");
    }
    text_put(&text, types);
    return text_string(&text);
}

/* A custom call repeats its shapes in what is kept of its HLO. */
static void resize_hlo(struct arena *arena, struct instr *instr)
{
    struct value **results = NEW(arena, struct value *, instr->result_count);
    for (int i = 0; i < instr->result_count; i++)
        results[i] = &instr->results[i];
    struct hlo_form *form = COPY(arena, struct hlo_form, instr->hlo, 1);
    form->operands = with_shapes(arena, form->operands, instr->operands);
    form->result = with_shapes(arena, form->result, results);
    instr->hlo = form;
}

static const char *with_local_sizes(struct arena *arena, const char *config, const struct instr *copy,
                                    const struct instr *original)
{
    struct config_edits edits = kernel_config_edits(arena, config, original, copy);
    struct text text = {.arena = arena};
    size_t copied = 0;
    EACH (edit, edits) {
        text_append(&text, config + copied, edit->offset - copied);
        text_put(&text, edit->digits);
        copied = edit->offset + edit->length;
    }
    text_put(&text, config + copied);
    return text_string(&text);
}

static void resize_extras(struct arena *arena, struct instr *copy, const struct instr *original)
{
    copy->extras.at = COPY(arena, struct extra, copy->extras.at, copy->extras.count);
    copy->extras.capacity = copy->extras.count;
    EACH (extra, copy->extras) {
        if (strcmp(extra->name, "operand_layout_constraints") == 0)
            extra->text = with_operand_sizes(arena, extra->text, copy);
        if (strcmp(extra->name, "backend_config") == 0)
            extra->text = with_local_sizes(arena, extra->text, copy, original);
    }
}

/* Divides the size that Shardy's spelling of a rule states for the major factor of one dimension of an
 * operand: "([i, jk], [l])->([i]) {i=8, j=2, ...}". */
static const char *with_factor_divided(struct arena *arena, const char *text, const char *symbol,
                                       int64_t divisor)
{
    size_t length = symbol[1] == '_' ? 2 + strspn(symbol + 2, "0123456789") : 1;
    for (const char *at = strchr(text, '{'); at && *at; at++) {
        if (!strchr("{, ", *at) || strncmp(at + 1, symbol, length) != 0 || at[length + 1] != '=')
            continue;
        char *end;
        int64_t size = strtoll(at + length + 2, &end, 10);
        return arena_printf(arena, "%.*s%" PRId64 "%s", (int)(at + length + 2 - text), text, size / divisor,
                            end);
    }
    return text;
}

/* Each factor is divided in the original text, so one that several operands have is divided once. */
static void resize_rule(struct arena *arena, struct instr *copy, const struct instr *original)
{
    const char *at = original->rule_text;
    for (int i = 0; i < copy->operand_count && (at = strchr(at, '[')); i++) {
        struct shape was = original->operands[i]->shape, now = copy->operands[i]->shape;
        for (int d = 0; d < was.rank && *at; d++) {
            at += strspn(at, "[, ");
            if (now.size[d] != was.size[d] && now.size[d] > 0)
                copy->rule_text =
                    with_factor_divided(arena, original->rule_text, at, was.size[d] / now.size[d]);
            at += strcspn(at, ",]");
        }
        at += strcspn(at, "]");
    }
}

/* A slice takes all of a dimension that it shares with its operand. */
static void limit_to_operand(struct arena *arena, struct instr *instr, enum attr_key key)
{
    struct ints old = attr_ints(instr, key);
    int64_t sizes[MAX_RANK];
    for (int d = 0; d < old.count; d++)
        sizes[d] = MIN(old.at[d], instr->operands[0]->shape.size[d]);
    if (old.count > 0)
        attr_set(arena, instr, key, sizes, old.count);
}

void instr_resize(struct arena *arena, struct instr *copy, const struct instr *original)
{
    limit_to_operand(arena, copy, ATTR_SLICE_LIMITS);
    limit_to_operand(arena, copy, ATTR_SLICE_SIZES);
    if (copy->hlo)
        resize_hlo(arena, copy);
    resize_extras(arena, copy, original);
    if (copy->rule_text && strchr(copy->rule_text, '{'))
        resize_rule(arena, copy, original);
}
