/* Writes a plan as an HLO module: its header, and then its entry. */
#include "shardplan/write/export.h"
#include "shardplan/write/hlo.h"
#include "shardplan/write/program.h"

/* The way to a leaf through nested tuples: {1,0}. */
static void write_path(struct text *out, const struct hlo_type *type, int leaf)
{
    text_put(out, "{");
    for (const char *comma = ""; type->is_tuple; comma = ",") {
        int index = hlo_element_of(type, leaf);
        text_printf(out, "%s%d", comma, index);
        type = &type->elements[index];
        leaf -= type->first_leaf;
    }
    text_put(out, "}");
}

static void write_donations(struct hlo_writer *writer, const struct hlo_module *signature)
{
    const struct graph *graph = writer->plan->graph;
    const int *heirs = donation_heirs(writer->arena, graph);
    struct text aliases = {.arena = writer->arena}, donors = {.arena = writer->arena};
    for (int i = 0; i < graph->entry->parameter_count; i++) {
        if (!graph->inputs[i].donated)
            continue;
        const struct value *donor = region_parameter(graph->entry, i),
                           *heir = heirs[i] < 0 ? NULL : region_return(graph->entry)->operands[heirs[i]];
        bool is_paired = heir && shape_bytes(heir->shape) == shape_bytes(donor->shape) &&
                         writer->plan->specs[heir->id] == writer->plan->specs[donor->id];
        struct text *out = is_paired ? &aliases : &donors;
        int number = hlo_element_of(&signature->parameters, i);
        const struct hlo_type *parameter = &signature->parameters.elements[number];
        text_put(out, out->length ? ", " : "");
        if (is_paired) {
            write_path(out, &signature->result, heirs[i]);
            text_put(out, ": ");
        }
        text_printf(out, "(%d, ", number);
        write_path(out, parameter, i - parameter->first_leaf);
        text_put(out, is_paired ? ", may-alias)" : ")");
    }
    if (aliases.length > 0)
        text_printf(writer->out, ", input_output_alias={ %s }", text_string(&aliases));
    if (donors.length > 0)
        text_printf(writer->out, ", buffer_donor={ %s }", text_string(&donors));
}

static bool write_module(struct hlo_writer *writer)
{
    const struct graph *graph = writer->plan->graph;
    const struct hlo_module *signature = graph->hlo;
    text_printf(writer->out, "HloModule %s", hlo_new_name(writer, graph->name));
    write_donations(writer, signature);
    if (signature->layout)
        text_printf(writer->out, ", entry_computation_layout=%s", signature->layout);
    text_printf(writer->out, ", num_partitions=%d\n", mesh_devices(writer->plan->setup->mesh));
    return hlo_write_function(writer, graph->entry, &signature->parameters, &signature->result) != NULL;
}

static void warn_of_ragged_dot(const struct graph *graph, struct diag *diag)
{
    EACH (instr, graph->instrs) {
        if ((*instr)->op == OP_RAGGED_DOT) {
            diag_warn(diag, "needs-shardy", (*instr)->results->name,
                      "XLA splits a ragged-dot such as '%s' unevenly only under Shardy; plan the StableHLO "
                      "program, and use --emit stablehlo",
                      (*instr)->name);
            return;
        }
    }
}

static bool has_buffer(const struct hlo_type *type)
{
    bool any = type->is_buffer;
    for (int i = 0; i < type->count; i++)
        any |= has_buffer(&type->elements[i]);
    return any;
}

/* Only a custom call keeps its types, so a buffer would be an array in every copy and tuple. */
static bool check_buffers(const struct graph *graph, struct diag *diag)
{
    EACH (instr, graph->instrs)
        if ((*instr)->hlo && has_buffer(&(*instr)->hlo->result))
            return diag_error(diag, (*instr)->place,
                              "'%s' makes a b(...) buffer, which cannot be given a sharding",
                              (*instr)->name) ||
                   diag_hint(diag,
                             "take the plan as JSON, or put the calls that share the buffer in a shard_map");
    return true;
}

bool write_hlo(struct text *out, const struct plan *plan, struct diag *diag)
{
    struct arena *arena = arena_new();
    struct hlo_writer writer = {arena,           diag, plan_export(arena, plan), out, {.arena = arena},
                                {.arena = arena}};
    warn_of_ragged_dot(writer.plan->graph, diag);
    warn_of_device_order(plan, diag);
    bool ok = check_buffers(plan->graph, diag) && write_module(&writer);
    arena_free(arena);
    return ok;
}

bool write_hlo_functions(struct text *out, const struct plan *const *functions, int count, struct diag *diag)
{
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        struct arena *arena = arena_new();
        struct plan plan = *functions[i];
        struct graph graph = *plan.graph;
        struct value **parameters = NEW(arena, struct value *, graph.entry->parameter_count);
        for (int number = 0; number < graph.entry->parameter_count; number++)
            parameters[number] = region_parameter(graph.entry, number);
        const struct instr *end = region_return(graph.entry);
        graph.hlo =
            &(struct hlo_module){.parameters = hlo_tuple_of(arena, parameters, graph.entry->parameter_count),
                                 .result = hlo_tuple_of(arena, end->operands, end->operand_count)};
        plan.graph = &graph;
        text_put(out, i ? "\n" : "");
        ok = check_buffers(&graph, diag) &&
             write_module(&(struct hlo_writer){arena, diag, &plan, out, {.arena = arena}, {.arena = arena}});
        arena_free(arena);
    }
    return ok;
}
