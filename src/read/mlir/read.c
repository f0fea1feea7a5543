/* Reads StableHLO text: the module, and the signature of its entry function. */
#include <string.h>

#include "shardplan/read/graph.h"
#include "shardplan/read/mlir_lower.h"
#include "shardplan/transform/finish.h"

static void keep_ports(struct arena *arena, const struct mlir_arguments *arguments, struct mlir_ports *ports)
{
    EACH (argument, *arguments)
        PUSH(arena, *ports,
             (struct mlir_port){argument->type, mlir_kept_entries(arena, &argument->attributes),
                                argument->location});
}

static const char *string_attribute(struct mlir_reader *reader, const struct mlir_argument *argument,
                                    const char *name)
{
    struct mlir_span value = mlir_find(&argument->attributes, name);
    return mlir_length(mlir_unquoted(value)) ? mlir_string(reader->arena, value) : NULL;
}

/* `first_leaves` gets the position of each result's first array. */
static bool read_outputs(struct mlir_reader *reader, const struct mlir_op *entry, int *first_leaves)
{
    struct graph *graph = reader->graph;
    graph->outputs = NEW(reader->arena, struct output, region_return(graph->entry)->operand_count);
    int position = 0;
    EACH (result, entry->function_results) {
        const struct annotation *annotations =
            mlir_annotations(reader, &result->attributes, entry->place, result->type->leaf_count);
        if (!annotations)
            return false;
        *first_leaves++ = position;
        for (int i = 0; i < result->type->leaf_count; i++)
            graph->outputs[position++] =
                (struct output){string_attribute(reader, result, "jax.result_info"), annotations[i], -1};
    }
    return true;
}

static bool read_alias(struct mlir_reader *reader, const struct mlir_op *entry,
                       const struct mlir_argument *argument, int position, const int *first_leaves)
{
    struct mlir_span value = mlir_find(&argument->attributes, "tf.aliasing_output");
    struct ints number;
    if (!value.at)
        return true;
    if (!mlir_integers(reader->parser, value, &number))
        return false;
    if (number.count != 1 || number.at[0] < 0 || number.at[0] >= entry->function_results.count)
        return mlir_error(reader->parser, value.at, "the function has no such result to alias") ||
               diag_hint(reader->diag, "its %d results are numbered from 0", entry->function_results.count);
    const struct mlir_type *result = entry->function_results.at[number.at[0]].type;
    for (int i = 0; i < argument->type->leaf_count; i++) {
        reader->graph->inputs[position + i].donated = true;
        /* JAX also pairs arrays that only have the same number of bytes, and those cannot share a spec. */
        if (mlir_types_match(argument->type, result))
            reader->graph->outputs[first_leaves[number.at[0]] + i].tied = position + i;
    }
    return true;
}

static bool read_inputs(struct mlir_reader *reader, const struct mlir_op *entry, const int *first_leaves)
{
    struct graph *graph = reader->graph;
    graph->inputs = NEW(reader->arena, struct input, graph->entry->parameter_count);
    int position = 0;
    EACH (argument, entry->blocks.at->arguments) {
        const char *label = string_attribute(reader, argument, "jax.arg_info");
        const char *memory = string_attribute(reader, argument, "mhlo.memory_kind");
        bool is_donor = mlir_is(mlir_find(&argument->attributes, "jax.buffer_donor"), "true");
        for (int i = 0; i < argument->type->leaf_count; i++) {
            region_parameter(graph->entry, position + i)->label =
                label ? label : mlir_location_name(reader, argument->location);
            graph->inputs[position + i].donated = is_donor;
            region_parameter(graph->entry, position + i)->on_host = memory && strstr(memory, "host");
        }
        if (!read_alias(reader, entry, argument, position, first_leaves))
            return false;
        position += argument->type->leaf_count;
    }
    return true;
}

static bool read_module(struct mlir_reader *reader)
{
    struct mlir_op file;
    if (!mlir_parse_file(reader->parser, &file, reader->module))
        return false;
    const struct mlir_op *module = mlir_find_module(reader, &file);
    struct mlir_function *entry;
    if (!module || !mlir_read_symbols(reader, module, &entry) ||
        !mlir_lower_function(reader, entry, entry->op->place, true))
        return false;
    struct mlir_module *kept = reader->module;
    kept->symbol = mlir_symbol(module, "sym_name");
    kept->attributes = mlir_kept_entries(reader->arena, &module->attributes);
    kept->entry_attributes = mlir_kept_entries(reader->arena, &entry->op->attributes);
    keep_ports(reader->arena, &entry->op->blocks.at->arguments, &kept->arguments);
    keep_ports(reader->arena, &entry->op->function_results, &kept->results);

    reader->graph->name = mlir_length(kept->symbol) ? mlir_string(reader->arena, kept->symbol) : entry->name;
    reader->graph->entry = entry->region;
    int *first_leaves = NEW(reader->scratch, int, kept->results.count);
    return read_outputs(reader, entry->op, first_leaves) && read_inputs(reader, entry->op, first_leaves);
}

struct graph *read_stablehlo(struct arena *arena, const struct source *source, struct diag *diag)
{
    struct arena *scratch = arena_new();
    struct map empty = {.arena = scratch};
    struct mlir_parser parser = {.arena = arena,
                                 .scratch = scratch,
                                 .source = source,
                                 .diag = diag,
                                 .at = source->text,
                                 .types = empty,
                                 .aliases = empty,
                                 .line = {source->text, source->text, 1}};
    struct mlir_reader reader = {.arena = arena,
                                 .scratch = scratch,
                                 .diag = diag,
                                 .parser = &parser,
                                 .graph = NEW(arena, struct graph, 1),
                                 .module = NEW(arena, struct mlir_module, 1),
                                 .functions = empty,
                                 .meshes = empty,
                                 .opcodes = empty,
                                 .sources = empty};
    reader.module->symbols.arena = arena;
    reader.graph->format = FORMAT_STABLEHLO;
    reader.graph->mlir = reader.module;
    /* A malformed field of an attribute leaves an error, and otherwise reads as absent. */
    bool is_read = read_module(&reader) && diag->status == STATUS_DONE;
    arena_free(scratch);
    return is_read && graph_finish(arena, reader.graph, diag) ? reader.graph : NULL;
}
