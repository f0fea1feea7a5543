/* Writes a plan as a StableHLO module for Shardy: the mesh, the entry function and what that still names. */
#include <assert.h>
#include <string.h>

#include "shardplan/base/token.h"
#include "shardplan/write/export.h"
#include "shardplan/write/mlir_made.h"
#include "shardplan/write/program.h"

/* `name` is as it was written, but for its quotes. */
static const char *symbol(struct arena *arena, const char *name)
{
    bool is_bare = *name && !strchr("0123456789$.", *name);
    for (const char *c = name; *c; c++)
        is_bare &= mlir_is_name_character(*c);
    return arena_printf(arena, is_bare ? "@%s" : "@\"%s\"", name);
}

/* Of the shard_maps that are written for Shardy, the first, or the first that is not on the graph's mesh. */
static const struct instr *find_shardy_manual(const struct graph *graph, bool *is_on_other_mesh)
{
    const struct instr *first = NULL;
    EACH (each, graph->instrs) {
        const struct instr *instr = *each;
        if (instr->op != OP_MANUAL || instr->mlir->is_per_device)
            continue;
        const char *text = instr->result_count ? instr->results->annotation.text : NULL;
        if (text && starts_with(text, "<mesh") && graph->mesh_symbol) {
            *is_on_other_mesh = true;
            return instr;
        }
        first = first ? first : instr;
    }
    return first;
}

/* False unless the plan's mesh is the program's, but for new names and axes of one device. */
static bool take_own_axes(struct mlir_writer *writer)
{
    const struct mesh *mesh = writer->plan->setup->mesh;
    struct own_axes own = first_mesh_axes(writer->plan->setup->graph);
    unsigned left = mesh_split_axes(mesh);
    EACH (axis, own) {
        PUSH(writer->arena, writer->axes, *axis);
        int namesake = mesh_find_axis(mesh, axis->name), twin = left ? __builtin_ctz(left) : -1;
        if (axis->size == 1)
            continue;
        if (twin < 0 || mesh->axes[twin].size != axis->size || (namesake >= 0 && namesake != twin))
            return false;
        writer->axis_names[twin] = mlir_quoted(writer->arena, axis->name);
        left &= left - 1;
    }
    return !left;
}

/* Shardy's shard_map is copied as it is, so it goes on naming the program's axes and numbering its devices.
 */
static bool name_mesh(struct mlir_writer *writer, struct diag *diag)
{
    const struct graph *graph = writer->plan->setup->graph;
    const struct mesh *mesh = writer->plan->setup->mesh;
    bool is_on_other_mesh = false;
    const struct instr *manual = find_shardy_manual(graph, &is_on_other_mesh);
    if (is_on_other_mesh)
        return diag_error(diag, manual->place, "this shard_map is on a second mesh of the program") ||
               diag_hint(diag, "write all the program's shard_maps and shardings on one mesh");
    if (manual && !take_own_axes(writer))
        return diag_error(diag, manual->place, "this shard_map was written for another mesh") ||
               diag_hint(diag, "leave out --mesh, or give the program's axes in the program's order");
    for (int i = 0; i < mesh->rank; i++) {
        if (writer->axis_names[i])
            continue;
        writer->axis_names[i] = mlir_quoted(writer->arena, mesh->axes[i].name);
        if (!own_axis_named(writer->axes, mesh->axes[i].name))
            PUSH(writer->arena, writer->axes, (struct graph_axis){mesh->axes[i].name, mesh->axes[i].size});
    }

    const char *name = graph->mesh_symbol ? graph->mesh_symbol : "mesh";
    for (int i = 0; !graph->mesh_symbol && map_find(&writer->module->symbols, name); i++)
        name = arena_printf(writer->arena, "mesh_%d", i);
    writer->mesh_symbol = symbol(writer->arena, name);
    map_put(&writer->wanted, name, writer);
    map_put(&writer->wanted, "main", writer);
    return true;
}

static void write_mesh(struct mlir_writer *writer)
{
    mlir_begin_line(writer);
    text_printf(writer->out, "sdy.mesh %s = <[", writer->mesh_symbol);
    EACH (axis, writer->axes)
        text_printf(writer->out, "%s%s=%d", axis == writer->axes.at ? "" : ", ",
                    mlir_quoted(writer->arena, axis->name), axis->size);
    text_put(writer->out, "]>");
}

static bool is_array(const struct mlir_type *type)
{
    return type->shape.type && type->shape.type->kind != DTYPE_TOKEN;
}

/* By parameter: the result that is tied to it, or -1. Only results that are arrays can be named. */
static int *tied_results(struct mlir_writer *writer)
{
    const struct graph *graph = writer->plan->setup->graph;
    const struct mlir_ports *results = &writer->module->results;
    int *tied = NEW(writer->arena, int, graph->entry->parameter_count);
    for (int i = 0; i < graph->entry->parameter_count; i++)
        tied[i] = -1;
    for (int i = 0, leaf = 0; i < results->count; leaf += results->at[i++].type->leaf_count) {
        int parameter = is_array(results->at[i].type) ? graph->outputs[leaf].tied : -1;
        if (parameter >= 0 && tied[parameter] < 0 &&
            shape_equal(results->at[i].type->shape, region_parameter(graph->entry, parameter)->shape))
            tied[parameter] = i;
    }
    return tied;
}

/* Shardy has no sharding for a tuple, so its leaves have only their constraints. */
static void write_port(struct mlir_writer *writer, const struct mlir_port *port, const struct value *value,
                       const char *donation)
{
    struct text ours = {.arena = writer->arena};
    if (value)
        text_printf(&ours, "sdy.sharding = #sdy.sharding%s%s", mlir_sharding(writer, value),
                    *donation ? ", " : "");
    text_put(&ours, donation);
    text_put(writer->out, port->type->text);
    mlir_put_dictionary(writer, "", port->attributes, text_string(&ours));
    mlir_put_location(writer, port->location);
}

static const char *donation_of(struct mlir_writer *writer, const struct mlir_type *type, int parameter,
                               const int *tied)
{
    if (!type->leaf_count || !writer->plan->setup->graph->inputs[parameter].donated)
        return "";
    if (is_array(type) && tied[parameter] >= 0)
        return arena_printf(writer->arena, "tf.aliasing_output = %d : i32", tied[parameter]);
    return "jax.buffer_donor = true";
}

static void write_signature(struct mlir_writer *writer, const char *name)
{
    const struct region *entry = writer->plan->graph->entry;
    const struct mlir_module *module = writer->module;
    const int *tied = tied_results(writer);
    mlir_begin_line(writer);
    text_printf(writer->out, "func.func public @%s(", name);
    for (int i = 0, leaf = 0; i < module->arguments.count;
         leaf += module->arguments.at[i++].type->leaf_count) {
        const struct mlir_port *port = &module->arguments.at[i];
        text_printf(writer->out, "%s%%arg%d: ", i ? ", " : "", i);
        write_port(writer, port, is_array(port->type) ? region_parameter(entry, leaf) : NULL,
                   donation_of(writer, port->type, leaf, tied));
    }
    text_put(writer->out, ") -> (");
    for (int i = 0, leaf = 0; i < module->results.count; leaf += module->results.at[i++].type->leaf_count) {
        const struct mlir_port *port = &module->results.at[i];
        text_put(writer->out, i ? ", " : "");
        write_port(writer, port, is_array(port->type) ? region_return(entry)->operands[leaf] : NULL, "");
    }
    text_put(writer->out, ")");
    mlir_put_dictionary(writer, "attributes", module->entry_attributes, "");
    text_put(writer->out, " {");
}

static void unpack_arguments(struct mlir_writer *writer)
{
    const struct region *entry = writer->plan->graph->entry;
    struct mlir_value *leaves = NEW(writer->arena, struct mlir_value, entry->parameter_count);
    for (int i = 0, leaf = 0; i < writer->module->arguments.count; i++) {
        const struct mlir_type *type = writer->module->arguments.at[i].type;
        mlir_unpack(writer, type, arena_printf(writer->arena, "%%arg%d", i), &leaves[leaf]);
        for (int end = leaf + type->leaf_count; leaf < end; leaf++) {
            const struct value *parameter = region_parameter(entry, leaf);
            if (type->shape.type)
                writer->values[parameter->id] = leaves[leaf];
            else
                mlir_constrain(writer, parameter, leaves[leaf]);
        }
    }
}

static void write_entry(struct mlir_writer *writer, const char *name)
{
    const struct region *entry = writer->plan->graph->entry;
    const struct mlir_ports *ports = &writer->module->results;
    writer->values = NEW(writer->arena, struct mlir_value, writer->plan->graph->values.count);
    write_signature(writer, name);
    writer->indent++;
    unpack_arguments(writer);
    mlir_write_body(writer, entry);
    struct value *const *leaves = region_return(entry)->operands;
    struct mlir_value *results = NEW(writer->arena, struct mlir_value, ports->count);
    for (int i = 0; i < ports->count; i++)
        results[i] = mlir_pack(writer, ports->at[i].type, &leaves);
    mlir_write_return(writer, "return", results, ports->count);
    writer->indent--;
    mlir_begin_line(writer);
    text_put(writer->out, "}");
}

static void write_definitions(struct mlir_writer *writer, struct mlir_span text)
{
    if (text.end > text.at)
        text_printf(writer->out, "%.*s\n", SPAN(text));
}

static void open_module(struct mlir_writer *writer)
{
    const struct mlir_module *module = writer->module;
    write_definitions(writer, module->before);
    text_put(writer->out, "module");
    if (module->symbol.at)
        text_printf(writer->out, " %s",
                    symbol(writer->arena, arena_printf(writer->arena, "%.*s", SPAN(module->symbol))));
    int devices = mesh_devices(writer->plan->setup->mesh);
    mlir_put_dictionary(writer, "attributes", module->attributes,
                        arena_printf(writer->arena, "mhlo.num_partitions = %d : i32", devices));
    text_put(writer->out, " {");
    writer->indent++;
    write_mesh(writer);
}

static void close_module(struct mlir_writer *writer)
{
    /* The list grows as a copied function names others. */
    for (int i = 0; i < writer->definitions.count; i++) {
        mlir_begin_line(writer);
        mlir_copy(writer, *writer->definitions.at[i]);
    }
    text_put(writer->out, "\n}\n");
    write_definitions(writer, writer->module->after);
}

/* JAX refuses such an argument or result, and Shardy alone splits it less. */
static void warn_of_uneven_edges(const struct plan *plan, struct diag *diag)
{
    const struct region *entry = plan->graph->entry;
    const struct instr *end = region_return(entry);
    for (int i = -entry->parameter_count; i < end->operand_count; i++) {
        const struct value *value =
            i < 0 ? region_parameter(entry, i + entry->parameter_count) : end->operands[i];
        if (!spec_is_even(plan->setup->mesh, value->shape, plan->specs[value->id])) {
            diag_warn(
                diag, "uneven-shardy", value->name,
                "Shardy splits arguments and results only evenly, so '%s' will take more memory than is "
                "planned; pad it, or use HLO",
                value->name);
            return;
        }
    }
}

bool write_stablehlo(struct text *out, const struct plan *plan, struct diag *diag)
{
    assert(plan->setup->graph->mlir);
    struct arena *scratch = arena_new();
    struct mlir_writer writer = {.arena = scratch,
                                 .out = out,
                                 .plan = plan_export(scratch, plan),
                                 .module = plan->setup->graph->mlir,
                                 .wanted = {.arena = scratch}};
    bool is_named = name_mesh(&writer, diag);
    if (is_named) {
        warn_of_device_order(plan, diag);
        warn_of_uneven_edges(plan, diag);
        open_module(&writer);
        write_entry(&writer, "main");
        close_module(&writer);
    }
    arena_free(scratch);
    return is_named;
}

static void add_port(struct arena *arena, struct mlir_ports *ports, struct shape shape)
{
    struct mlir_type type = {
        .text = mlir_type_text(arena, shape), .shape = shape, .leaf_count = 1, .size = 1};
    PUSH(arena, *ports, (struct mlir_port){.type = COPY(arena, struct mlir_type, &type, 1)});
}

static const struct mlir_module *with_signature(struct arena *arena, const struct graph *graph)
{
    struct mlir_module *module = COPY(arena, struct mlir_module, graph->mlir, 1);
    module->arguments = module->results = (struct mlir_ports){0};
    for (int i = 0; i < graph->entry->parameter_count; i++)
        add_port(arena, &module->arguments, region_parameter(graph->entry, i)->shape);
    for (int i = 0; i < region_return(graph->entry)->operand_count; i++)
        add_port(arena, &module->results, region_return(graph->entry)->operands[i]->shape);
    return module;
}

bool write_stablehlo_functions(struct text *out, const struct plan *whole,
                               const struct plan *const *functions, int count, struct diag *diag)
{
    struct arena *scratch = arena_new();
    struct mlir_writer writer = {.arena = scratch,
                                 .out = out,
                                 .plan = whole,
                                 .module = whole->setup->graph->mlir,
                                 .wanted = {.arena = scratch}};
    bool is_named = name_mesh(&writer, diag);
    if (is_named) {
        open_module(&writer);
        for (int i = 0; i < count; i++) {
            writer.plan = functions[i];
            writer.module = with_signature(scratch, functions[i]->graph);
            write_entry(&writer, functions[i]->graph->name);
        }
        close_module(&writer);
    }
    arena_free(scratch);
    return is_named;
}
