/* Copies a surveyed program: calls are inlined, unchanged loop slots captured and names made unique. */
#include <string.h>

#include "shardplan/base/map.h"
#include "shardplan/transform/finish.h"

/* Names grow with each call around them, so past this length the outermost calls are left out. */
enum { LONGEST_PREFIX = 400 };

struct inliner {
    struct arena *arena, *scratch;
    const struct survey *survey;
    /* The latest copy of each value. One table serves all call sites, since nothing calls itself. */
    struct value **copies;
    struct map applied; /* the copy of each region of applied code */
};

/* Where copies go. */
struct site {
    struct region *region;
    const char *prefix; /* the name of the enclosing op, or NULL */
    struct map *names;  /* those taken within the entry, or within one piece of applied code */
    const char *call_path;
};

static const char *joined(struct inliner *in, const char *prefix, const char *name)
{
    if (!prefix)
        return name;
    size_t length = strlen(prefix), rest = strlen(name);
    while (length > LONGEST_PREFIX && strchr(prefix, '/')) {
        prefix = strchr(prefix, '/') + 1;
        length = strlen(prefix);
    }
    char *whole = NEW(in->arena, char, length + rest + 2);
    memcpy(whole, prefix, length + 1);
    whole[length] = '/';
    memcpy(whole + length + 1, name, rest + 1);
    return whole;
}

static const char *unique(struct inliner *in, const struct site *site, const char *name)
{
    const char *free_name = unique_name(site->names, name);
    return free_name == name ? name : arena_printf(in->arena, "%s", free_name);
}

static const char *own_name(const struct instr *instr)
{
    return instr->name ? instr->name : op_info(instr->op)->name;
}

static struct instr *named_copy(struct inliner *in, const struct site *site, const struct instr *instr)
{
    struct instr *copy = instr_copy(in->arena, instr);
    copy->origin = copy;
    copy->call_path = site->call_path;
    copy->name = unique(in, site, joined(in, site->prefix, own_name(instr)));
    for (int i = 0; i < instr->result_count; i++) {
        const char *name = instr->results[i].name;
        if (name && strcmp(name, own_name(instr)) != 0)
            name = unique(in, site, joined(in, site->prefix, name));
        else if (instr->result_count > 1)
            name = unique(in, site, arena_printf(in->arena, "%s#%d", copy->name, i));
        else
            name = copy->name;
        copy->results[i].name = name;
        in->copies[instr->results[i].id] = &copy->results[i];
    }
    return copy;
}

/* Lets `copy` stand for a value that inlining removes, behind a constraint if the value had an annotation. */
static void bind(struct inliner *in, const struct site *site, const struct value *value, struct value *copy)
{
    if (value->annotation.text) {
        struct instr *constraint = instr_new(in->arena, OP_CONSTRAINT, 1, 1);
        constraint->name = unique(in, site, joined(in, site->prefix, own_name(value->instr)));
        constraint->place = value->instr->place;
        constraint->operands[0] = copy;
        copy = constraint->results;
        *copy = (struct value){.instr = constraint,
                               .shape = value->shape,
                               .name = constraint->name,
                               .label = value->label,
                               .annotation = value->annotation};
        region_append(in->arena, site->region, constraint);
    }
    in->copies[value->id] = copy;
}

static void copy_body(struct inliner *in, const struct site *site, const struct region *region);

static struct instr *copy_return(struct inliner *in, const struct site *site, const struct region *region)
{
    struct instr *end = named_copy(in, site, region_return(region));
    for (int i = 0; i < end->operand_count; i++)
        end->operands[i] = in->copies[end->operands[i]->id];
    region_append(in->arena, site->region, end);
    return end;
}

/* Applied code becomes a computation of its own, so it takes a copy of what it reads from outside. Readers
 * let that be only a constant. */
static void adopt_constants(struct inliner *in, const struct site *site, struct region *region)
{
    __typeof__(region->instrs) old = region->instrs;
    memset(&region->instrs, 0, sizeof region->instrs);
    EACH (at, old) {
        struct instr *instr = *at;
        for (int i = 0; i < instr->operand_count; i++) {
            if (region_contains(site->region, instr->operands[i]->instr->region))
                continue;
            struct instr *constant = instr_copy(in->arena, instr->operands[i]->instr);
            constant->results->name = constant->name = unique(in, site, constant->name);
            region_append(in->arena, region, constant);
            instr->operands[i] = constant->results;
        }
        for (int i = 0; i < instr->region_count; i++)
            adopt_constants(in, site, instr->regions[i]);
        PUSH(in->arena, region->instrs, instr);
    }
}

/* The entry, or applied code. */
static struct region *copy_root(struct inliner *in, const struct region *region, bool is_applied)
{
    struct region *root = region_new(in->arena, region->name, NULL);
    struct site site = {root, NULL, &(struct map){.arena = in->scratch}, NULL};
    for (int i = 0; i < region->parameter_count; i++)
        region_append(in->arena, root, named_copy(in, &site, region->instrs.at[i]));
    copy_body(in, &site, region);
    copy_return(in, &site, region);
    if (is_applied)
        adopt_constants(in, &site, root);
    region_prune(in->arena, in->scratch, root);
    if (is_applied)
        graph_index(in->arena, &(struct graph){.entry = root});
    return root;
}

static void copy_applied(struct inliner *in, struct instr *copy)
{
    copy->applied = COPY(in->arena, struct region *, copy->applied, copy->applied_count);
    for (int i = 0; i < copy->applied_count; i++) {
        struct region *region = map_get(&in->applied, &copy->applied[i], sizeof(struct region *));
        if (!region)
            region = copy_root(in, copy->applied[i], true);
        *map_slot(&in->applied, &copy->applied[i], sizeof(struct region *)) = region;
        copy->applied[i] = region;
        copy->has_side_effect |= region_has_side_effect(region);
    }
}

static struct site enter(struct inliner *in, const struct site *outer, struct instr *owner, int index,
                         const char *role)
{
    owner->regions[index] = region_new(in->arena, joined(in, owner->name, role), owner);
    return (struct site){owner->regions[index], owner->name, outer->names, outer->call_path};
}

static void copy_loop(struct inliner *in, const struct site *site, const struct instr *loop,
                      struct instr *copy)
{
    bool *is_kept = NEW(in->scratch, bool, loop->operand_count);
    for (int i = 0; i < loop->operand_count; i++)
        is_kept[i] = !slot_is_unchanged(in->survey, loop, i);
    for (int r = 0; r < loop->region_count; r++) {
        const struct region *region = loop->regions[r];
        struct site inner = enter(in, site, copy, r, r == WHILE_BODY ? "body" : "condition");
        for (int i = 0; i < loop->operand_count; i++)
            if (is_kept[i])
                region_append(in->arena, inner.region, named_copy(in, &inner, region->instrs.at[i]));
            else
                in->copies[region_parameter(region, i)->id] = copy->operands[i];
        copy_body(in, &inner, region);
        struct instr *end = copy_return(in, &inner, region);
        if (r == WHILE_BODY)
            instr_keep_operands(end, is_kept);
    }
    instr_keep_results(copy, is_kept);
    for (int i = 0, kept = 0; i < loop->operand_count; i++)
        in->copies[loop->results[i].id] = is_kept[i] ? &copy->results[kept++] : copy->operands[i];
    instr_keep_operands(copy, is_kept);
}

static void copy_branches(struct inliner *in, const struct site *site, const struct instr *choice,
                          struct instr *copy)
{
    struct value **argument = copy->operands + 1;
    copy->operand_count = 1;
    for (int r = 0; r < choice->region_count; r++) {
        const struct region *region = choice->regions[r];
        struct site inner = enter(in, site, copy, r, arena_printf(in->scratch, "branch%d", r));
        for (int i = 0; i < region->parameter_count; i++)
            bind(in, &inner, region_parameter(region, i), *argument++);
        copy_body(in, &inner, region);
        copy_return(in, &inner, region);
    }
}

static void inline_call(struct inliner *in, const struct site *site, const struct instr *call)
{
    const struct region *callee = call->applied[0];
    struct site inner = *site;
    inner.prefix = joined(in, site->prefix, own_name(call));
    if (call->result_count && (!site->call_path || strlen(site->call_path) < LONGEST_PREFIX))
        inner.call_path = source_path(in->arena, site->call_path, call->results->label);
    for (int i = 0; i < call->operand_count; i++)
        bind(in, &inner, region_parameter(callee, i), in->copies[call->operands[i]->id]);
    copy_body(in, &inner, callee);
    for (int i = 0; i < call->result_count; i++)
        bind(in, site, &call->results[i], in->copies[region_return(callee)->operands[i]->id]);
}

static void copy_instr(struct inliner *in, const struct site *site, const struct instr *instr)
{
    struct instr *copy = named_copy(in, site, instr);
    for (int i = 0; i < instr->operand_count; i++)
        copy->operands[i] = in->copies[instr->operands[i]->id];
    region_append(in->arena, site->region, copy);
    if (instr->op == OP_WHILE)
        copy_loop(in, site, instr, copy);
    else if (instr->op == OP_CONDITIONAL)
        copy_branches(in, site, instr, copy);
    else
        copy_applied(in, copy);
}

/* All but the parameters and the return. */
static void copy_body(struct inliner *in, const struct site *site, const struct region *region)
{
    for (int i = region->parameter_count; i < region->instrs.count - 1; i++) {
        const struct instr *instr = region->instrs.at[i];
        if (instr->op == OP_CALL)
            inline_call(in, site, instr);
        else
            copy_instr(in, site, instr);
    }
}

void graph_inline(struct arena *arena, struct arena *scratch, struct graph *graph,
                  const struct survey *survey)
{
    struct inliner in = {
        arena, scratch, survey, NEW(scratch, struct value *, survey->source.count), {.arena = scratch}};
    graph->entry = copy_root(&in, graph->entry, false);
    graph->entry->name = graph->name;
}
