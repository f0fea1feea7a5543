/* Arguments repeat one another if their labels differ only in the numbers of modules, as in layer_3/attn/q.
 * Where a number names one matrix, as in Dense_14 or arg14, the order of use has to tell. */
#include "shardplan/analysis/layers.h"

#include <stdlib.h>
#include <string.h>

#include "shardplan/analysis/flow.h"
#include "shardplan/base/map.h"

static const char DIGITS[] = "0123456789";
/* Numbers later in a label than this stay as they are. */
enum { LONGEST_MODULE = 400 };

static const struct value *weight_behind(const struct value *value, const struct value **weights)
{
    const struct instr *instr = value->instr;
    if (instr_is_view(instr))
        return weights[instr->operands[value->index]->id];
    bool passes_on =
        instr->op == OP_CONCATENATE || instr_has(instr, TRAIT_MOVES) || instr_has(instr, TRAIT_ELEMENTWISE);
    for (int i = 0; passes_on && i < instr->operand_count; i++)
        if (weights[instr->operands[i]->id])
            return weights[instr->operands[i]->id];
    return NULL;
}

const struct value **weights_behind(struct arena *arena, const struct graph *graph, const enum role *roles,
                                    const int *batch_dimension)
{
    const struct value **weights = NEW(arena, const struct value *, graph->values.count);
    EACH (each, graph->values) {
        const struct value *value = *each;
        if (is_input(value))
            weights[value->id] = roles[value->id] == ROLE_WEIGHT ? value : NULL;
        else if (batch_dimension[value->id] < 0)
            weights[value->id] = weight_behind(value, weights);
    }
    return weights;
}

struct finder {
    struct arena *arena;
    const struct graph *graph;
    const enum role *roles;
    const char **kinds;  /* by parameter; NULL for one that is no part of a layer */
    struct map matrices; /* under each start of a label that ends in a number */
    struct map met;      /* how often each key has been counted */
    struct map latest;   /* the instruction, for each kind */
    struct repeats repeats;
};

static int *counter(struct map *counts, const char *key, size_t length)
{
    int **slot = (int **)map_slot(counts, key, length);
    if (!*slot)
        *slot = NEW(counts->arena, int, 1);
    return *slot;
}

static const char *label_of(const struct value *value)
{
    return value->label ? value->label : value->name;
}

static void count_matrix(struct finder *finder, const char *label)
{
    for (const char *at = label; (at = strpbrk(at, DIGITS)) && at - label < LONGEST_MODULE;) {
        at += strspn(at, DIGITS);
        ++*counter(&finder->matrices, label, (size_t)(at - label) + 1);
    }
}

/* Its role, shape and label, less every number or less those of modules that have several matrices. */
static const char *kind_of(struct finder *finder, const struct value *value, bool less_every_number)
{
    const char *label = label_of(value);
    struct text kind = {.arena = finder->arena};
    text_printf(&kind, "%d %s ", finder->roles[value->id], shape_text(finder->arena, value->shape));
    for (const char *at = label; *at;) {
        size_t digits = strspn(at, DIGITS), length = digits ? digits : strcspn(at, DIGITS);
        bool is_module =
            digits && at - label<LONGEST_MODULE && *
                                 counter(&finder->matrices, label, (size_t)(at - label) + digits + 1)> 1;
        if (!digits || !(less_every_number || is_module))
            text_append(&kind, at, length);
        at += length;
    }
    return text_string(&kind);
}

static void find_kinds_by_label(struct finder *finder)
{
    const struct region *entry = finder->graph->entry;
    for (int i = 0; i < entry->parameter_count; i++)
        if (region_parameter(entry, i)->shape.rank > 1)
            count_matrix(finder, label_of(region_parameter(entry, i)));
    for (int i = 0; i < entry->parameter_count; i++) {
        const struct value *value = region_parameter(entry, i);
        if (finder->roles[value->id] == ROLE_NONE || is_scalar(value))
            continue;
        finder->kinds[i] = kind_of(finder, value, false);
        ++*counter(&finder->met, finder->kinds[i], strlen(finder->kinds[i]));
    }
}

/* The weight of a product outside any loop, or NULL. */
static const struct value *weight_read_by(const struct instr *instr, const struct value **weights)
{
    for (int i = 0; !instr->region->owner && instr_has(instr, TRAIT_MULTIPLIES) && i < instr->operand_count;
         i++)
        if (weights[instr->operands[i]->id])
            return weights[instr->operands[i]->id];
    return NULL;
}

/* For weights that their labels leave alone. Like ones that are read in a row, such as Q, K and V, differ by
 * their place in the row; but where there is only one such row, it is a plain stack of layers. */
static void find_kinds_by_order(struct finder *finder, const struct value **weights)
{
    struct placed {
        int parameter, place;
        const char *kind;
    };
    VEC(struct placed) order = {0};
    bool *is_read = NEW(finder->arena, bool, finder->graph->entry->parameter_count);
    struct map rows = {.arena = finder->arena};
    struct placed last = {.kind = ""};
    EACH (instr, finder->graph->instrs) {
        const struct value *weight = weight_read_by(*instr, weights);
        int i = weight ? weight->instr->id : -1;
        if (i < 0 || is_read[i] || !finder->kinds[i] ||
            *counter(&finder->met, finder->kinds[i], strlen(finder->kinds[i])) > 1)
            continue;
        is_read[i] = true;
        const char *kind = kind_of(finder, weight, true);
        last = (struct placed){i, strcmp(kind, last.kind) == 0 ? last.place + 1 : 0, kind};
        *counter(&rows, kind, strlen(kind)) += last.place == 0;
        PUSH(finder->arena, order, last);
    }
    EACH (each, order)
        finder->kinds[each->parameter] =
            arena_printf(finder->arena, "%d: %s",
                         *counter(&rows, each->kind, strlen(each->kind)) > 1 ? each->place : 0, each->kind);
}

static void note_kind(struct finder *finder, const struct instr *instr, const char *kind)
{
    const struct instr *earlier = map_find(&finder->latest, kind);
    if (earlier)
        PUSH(finder->arena, finder->repeats, (struct repeat){instr, earlier});
    map_put(&finder->latest, kind, (void *)instr);
}

/* A weight's products of one form are counted, so that the forward one meets the other layers' forward ones.
 */
static void note_product(struct finder *finder, const struct instr *instr, const struct value *weight)
{
    struct text form = {.arena = finder->arena};
    text_printf(&form, "%s %s", instr_op_name(instr), shape_text(finder->arena, instr->results->shape));
    for (int i = 0; i < instr->operand_count; i++)
        text_put(&form, shape_text(finder->arena, instr->operands[i]->shape));
    EACH (attr, instr->attrs)
        EACH (number, attr->value)
            text_printf(&form, " %d=%lld", attr->key, (long long)*number);
    const char *own = arena_printf(finder->arena, "%s of %d", text_string(&form), weight->id);
    text_printf(&form, " %d of %s", ++*counter(&finder->met, own, strlen(own)),
                finder->kinds[weight->instr->id]);
    note_kind(finder, instr, text_string(&form));
}

struct repeats repeats_analyse(struct arena *arena, const struct graph *graph, const enum role *roles,
                               const int *batch_dimension)
{
    struct arena *scratch = arena_new();
    struct map empty = {.arena = scratch};
    struct finder finder = {scratch, graph, roles, NEW(scratch, const char *, graph->entry->parameter_count),
                            empty,   empty, empty, {0}};
    const struct value **weights = weights_behind(scratch, graph, roles, batch_dimension);
    find_kinds_by_label(&finder);
    find_kinds_by_order(&finder, weights);
    EACH (each, graph->instrs) {
        const struct value *weight = weight_read_by(*each, weights);
        if ((*each)->id < graph->entry->parameter_count && finder.kinds[(*each)->id])
            note_kind(&finder, *each, finder.kinds[(*each)->id]);
        else if (weight && finder.kinds[weight->instr->id] && (*each)->result_count)
            note_product(&finder, *each, weight);
    }
    int count = finder.repeats.count;
    struct repeats repeats = {COPY(arena, struct repeat, finder.repeats.at, count), count, count};
    arena_free(scratch);
    return repeats;
}
