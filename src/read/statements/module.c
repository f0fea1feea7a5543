/* Assembles a module's computations: finds each operand by name, and orders the statements. */
#include <stdlib.h>
#include <string.h>

#include "shardplan/base/suggest.h"
#include "shardplan/read/assemble.h"
#include "shardplan/transform/finish.h"

struct node {
    const struct statement *statement;
    enum { UNSEEN, OPEN, DONE } state;
    int bound; /* how many of its operands are */
    struct binding *operands;
    struct binding result;
};

struct scope {
    struct parsed_module *parsed;
    struct computation *computation;
    int depth;
    struct node *nodes;
    struct map by_name;
};

struct parsed_module parsed_new(struct arena *arena, enum graph_format format, struct diag *diag)
{
    struct arena *scratch = arena_new();
    struct graph *graph = NEW(arena, struct graph, 1);
    graph->name = "main";
    graph->format = format;
    return (struct parsed_module){arena,
                                  scratch,
                                  arena_new(),
                                  diag,
                                  graph,
                                  .computations = {.arena = scratch},
                                  .result_annotations = {.arena = scratch}};
}

static bool refuse_twin(struct diag *diag, struct place place, const char *name)
{
    return diag_error(diag, place, "'%s' is defined twice", name) ||
           diag_hint(diag, "give each a name of its own");
}

bool parsed_add(struct parsed_module *parsed, struct computation *computation)
{
    if (map_find(&parsed->computations, computation->name))
        return refuse_twin(parsed->diag, computation->place, computation->name);
    map_put(&parsed->computations, computation->name, computation);
    PUSH(parsed->scratch, parsed->computation_names, computation->name);
    return true;
}

static bool refuse_operand(const struct scope *scope, const struct statement *user, const char *name)
{
    struct diag *diag = scope->parsed->diag;
    int count = scope->computation->statements.count;
    const char **names = NEW(scope->parsed->scratch, const char *, count);
    for (int i = 0; i < count; i++)
        names[i] = scope->nodes[i].statement == user ? NULL : scope->nodes[i].statement->name;
    const char *near = suggest(name, names, count);
    if (*user->name)
        diag_error(diag, user->place, "'%s' has the unknown operand '%s'", user->name, name);
    else
        diag_error(diag, user->place, "the output '%s' is unknown", name);
    return near ? diag_hint(diag, "did you mean '%s'?", near)
                : diag_hint(diag, "name an instruction of the same computation");
}

/* `name#2` is a leaf of a tuple, unless a statement has that very name. `leaf` is otherwise -1. */
static struct node *find_node(const struct scope *scope, const char *name, long *leaf)
{
    struct node *node = map_find(&scope->by_name, name);
    const char *sign = strrchr(name, '#');
    *leaf = -1;
    if (node || !sign || sign[1] == '\0' || sign[1 + strspn(sign + 1, "0123456789")] != '\0')
        return node;
    *leaf = strtol(sign + 1, NULL, 10);
    return map_get(&scope->by_name, name, (size_t)(sign - name));
}

static bool assemble_node(struct scope *scope, struct node *node)
{
    struct assembly a = {
        scope->parsed, scope->computation->region, scope->depth, node->statement, node->operands, {0}};
    node->state = DONE;
    if (!assemble_statement(&a))
        return false;
    node->result = a.result;
    return true;
}

/* Binds the node's next operand, or else says which node must come first. */
static bool bind_operand(struct scope *scope, struct node *node, struct node **first)
{
    struct diag *diag = scope->parsed->diag;
    const struct statement *statement = node->statement;
    const char *name = statement->operands.at[node->bound];
    long leaf;
    struct node *maker = find_node(scope, name, &leaf);
    if (!maker)
        return refuse_operand(scope, statement, name);
    if (maker->state == OPEN)
        return diag_error(diag, statement->place,
                          "the graph has a cycle: '%s' depends on itself through its operand '%s'",
                          statement->name, name) ||
               diag_hint(diag, "only a while op may feed a value back");
    if (maker->state == UNSEEN) {
        *first = maker;
        return true;
    }
    struct binding operand = maker->result;
    if (leaf >= operand.type->leaves)
        return diag_error(diag, statement->place, "there is no '%s'", name) ||
               diag_hint(diag, "'%s' has %d arrays, numbered from 0", maker->statement->name,
                         operand.type->leaves);
    if (leaf >= 0)
        operand = (struct binding){hlo_leaf(operand.type, (int)leaf), operand.leaves + leaf, NULL};
    node->operands[node->bound++] = operand;
    return true;
}

/* In the listed order, but each after its operands. The stack is explicit, since a chain may be long. */
static bool assemble_in_order(struct scope *scope)
{
    struct arena *scratch = scope->parsed->scratch;
    VEC(struct node *) stack = {0};
    for (int i = 0; i < scope->computation->statements.count; i++) {
        struct node *next = scope->nodes[i].state == UNSEEN ? &scope->nodes[i] : NULL;
        while (next || stack.count > 0) {
            if (next) {
                next->state = OPEN;
                next->operands = NEW(scratch, struct binding, next->statement->operands.count);
                PUSH(scratch, stack, next);
            }
            struct node *node = stack.at[stack.count - 1];
            bool is_ready = node->bound == node->statement->operands.count;
            stack.count -= is_ready;
            next = NULL;
            if (!(is_ready ? assemble_node(scope, node) : bind_operand(scope, node, &next)))
                return false;
        }
    }
    return true;
}

/* Those that give no number take the free ones in turn. */
static bool number_parameters(struct scope *scope, struct node **numbered, int count)
{
    struct diag *diag = scope->parsed->diag;
    struct node *end = scope->nodes + scope->computation->statements.count;
    for (struct node *node = scope->nodes; node < end; node++) {
        int64_t number = node->statement->parameter_number;
        if (node->statement->op != OP_PARAMETER || number < 0)
            continue;
        if (number >= count || numbered[number])
            return diag_error(diag, node->statement->place, "the number of parameter '%s' is %s",
                              node->statement->name, number >= count ? "too large" : "taken") ||
                   diag_hint(diag, "the parameters here need the numbers 0 to %d, each once", count - 1);
        numbered[number] = node;
    }
    for (struct node *node = scope->nodes; node < end; node++)
        if (node->statement->op == OP_PARAMETER && node->statement->parameter_number < 0) {
            while (*numbered)
                numbered++;
            *numbered = node;
        }
    return true;
}

static bool assemble_parameters(struct scope *scope)
{
    int count = 0;
    EACH (statement, scope->computation->statements)
        count += (*statement)->op == OP_PARAMETER;
    struct node **numbered = NEW(scope->parsed->scratch, struct node *, count);
    struct hlo_type *types = NEW(scope->parsed->arena, struct hlo_type, count);
    if (!number_parameters(scope, numbered, count))
        return false;
    for (int i = 0; i < count; i++) {
        if (!assemble_node(scope, numbered[i]))
            return false;
        types[i] = *numbered[i]->result.type;
    }
    scope->computation->parameters = hlo_tuple(types, count);
    return true;
}

static void assemble_return(struct scope *scope)
{
    struct arena *arena = scope->parsed->unfinished;
    struct computation *computation = scope->computation;
    const struct node *root = map_find(&scope->by_name, computation->root->name);
    struct instr *end = instr_new(arena, OP_RETURN, root->result.type->leaves, 0);
    for (int i = 0; i < end->operand_count; i++)
        end->operands[i] = root->result.leaves[i];
    end->place = root->statement->place;
    region_append(arena, computation->region, end);
    computation->result = *root->result.type;
}

bool assemble_computation(struct parsed_module *parsed, struct computation *computation, struct place caller,
                          int depth)
{
    if (computation->region)
        return computation->is_done || refuse_recursion(parsed->diag, caller, computation->name);
    if (depth > MAX_NESTING)
        return refuse_nesting(parsed->diag, caller, "calls and loops");
    computation->region = region_new(parsed->unfinished, computation->name, NULL);
    struct scope scope = {parsed,
                          computation,
                          depth,
                          NEW(parsed->scratch, struct node, computation->statements.count),
                          {.arena = parsed->scratch}};
    for (int i = 0; i < computation->statements.count; i++) {
        const struct statement *statement = computation->statements.at[i];
        void **slot = map_slot(&scope.by_name, statement->name, strlen(statement->name));
        if (*slot)
            return refuse_twin(parsed->diag, statement->place, statement->name);
        scope.nodes[i].statement = statement;
        *slot = &scope.nodes[i];
    }
    if (!assemble_parameters(&scope) || !assemble_in_order(&scope))
        return false;
    assemble_return(&scope);
    struct assembly end = {.parsed = parsed, .statement = computation->root};
    computation->is_done = true;
    return assemble_manual(&end, region_return(computation->region));
}

bool parsed_assemble(struct parsed_module *parsed)
{
    struct computation *entry = parsed->entry;
    struct graph *graph = parsed->graph;
    if (!assemble_computation(parsed, entry, entry->place, 0))
        return false;
    graph->entry = entry->region;
    graph->inputs = NEW(parsed->arena, struct input, entry->parameters.leaves);
    graph->outputs = NEW(parsed->arena, struct output, entry->result.leaves);
    for (int i = 0; i < entry->result.leaves; i++)
        graph->outputs[i].tied = -1;
    struct hlo_module signature = {entry->parameters, entry->result, NULL};
    graph->hlo = COPY(parsed->arena, struct hlo_module, &signature, 1);
    return true;
}

struct graph *parsed_finish(struct parsed_module *parsed, bool ok)
{
    arena_free(parsed->scratch);
    ok = ok && graph_finish(parsed->arena, parsed->graph, parsed->diag);
    arena_free(parsed->unfinished);
    return ok ? parsed->graph : NULL;
}
