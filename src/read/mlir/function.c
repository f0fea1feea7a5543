/* A module's symbols: its functions and meshes. */
#include "shardplan/base/suggest.h"
#include "shardplan/read/mlir_lower.h"

static struct mlir_span bare_symbol(struct mlir_span value)
{
    if (mlir_starts(value, "@"))
        value.at++;
    return mlir_unquoted(value);
}

struct mlir_span mlir_symbol(const struct mlir_op *op, const char *attribute)
{
    return op->symbol.at ? op->symbol : bare_symbol(mlir_find(&op->attributes, attribute));
}

static bool is_module(const struct mlir_op *op)
{
    return (mlir_is(op->name, "module") || mlir_is(op->name, "builtin.module")) && op->blocks.count == 1;
}

static bool has_main(const struct mlir_op *module)
{
    EACH (op, module->blocks.at->ops)
        if (mlir_is(mlir_symbol(*op, "sym_name"), "main"))
            return true;
    return false;
}

/* MLIR's tools take several modules from one file, of which tests leave all but one without a @main. */
const struct mlir_op *mlir_find_module(struct mlir_reader *reader, const struct mlir_op *file)
{
    const struct mlir_block *top = file->blocks.at;
    if (!top->ops.count || !is_module(top->ops.at[0]))
        return file;
    if (top->ops.count == 1)
        return mlir_find_module(reader, top->ops.at[0]);
    const struct mlir_op *chosen = NULL;
    int mains = 0;
    EACH (op, top->ops)
        if (!is_module(*op) || has_main(*op)) {
            chosen = *op;
            mains++;
        }
    if (mains == 1 && is_module(chosen))
        return chosen;
    diag_error(reader->diag, top->ops.at[1]->place, "the file holds more than one program");
    diag_hint(reader->diag, "save each module in a file of its own");
    return NULL;
}

/* list := `[` dictionary,* `]`, with one for each argument or result */
static bool spread_attributes(struct mlir_reader *reader, struct mlir_span list,
                              struct mlir_arguments *arguments)
{
    if (!list.at)
        return true;
    struct mlir_parser parser = mlir_reread(reader->parser, list);
    if (!mlir_expect(&parser, "["))
        return false;
    for (int i = 0; i < arguments->count; i++)
        if ((i > 0 && !mlir_expect(&parser, ",")) ||
            !mlir_parse_dictionary(&parser, &arguments->at[i].attributes))
            return false;
    return mlir_expect(&parser, "]");
}

static bool read_generic_signature(struct mlir_reader *reader, struct mlir_op *function)
{
    struct mlir_span type = mlir_find(&function->attributes, "function_type");
    if (!type.at)
        return true;
    struct mlir_op signature = {0};
    reader->parser->at = type.at;
    if (!mlir_parse_signature(reader->parser, &signature))
        return false;
    EACH (result, signature.result_types)
        PUSH(reader->scratch, function->function_results, (struct mlir_argument){.type = *result});
    return spread_attributes(reader, mlir_find(&function->attributes, "arg_attrs"),
                             &function->blocks.at->arguments) &&
           spread_attributes(reader, mlir_find(&function->attributes, "res_attrs"),
                             &function->function_results);
}

/* The entry is @main, or else the only function that is not private. */
struct candidates {
    struct mlir_function *last;
    int count;
};

static bool add_function(struct mlir_reader *reader, struct mlir_op *op, struct mlir_span symbol,
                         struct candidates *candidates)
{
    /* A declaration has nothing to plan or to inline. */
    if (!op->blocks.count || (!op->symbol.at && !op->blocks.at->ops.count))
        return true;
    struct mlir_function *function = NEW(reader->scratch, struct mlir_function, 1);
    *function = (struct mlir_function){.op = op, .name = mlir_string(reader->arena, symbol)};
    *map_slot(&reader->functions, symbol.at, mlir_length(symbol)) = function;
    PUSH(reader->scratch, reader->function_names, function->name);
    if (!mlir_is(mlir_unquoted(mlir_find(&op->attributes, "sym_visibility")), "private"))
        *candidates = (struct candidates){function, candidates->count + 1};
    return read_generic_signature(reader, op);
}

static bool add_symbol(struct mlir_reader *reader, struct mlir_op *op, struct candidates *candidates)
{
    bool is_function = mlir_is(op->name, "func.func");
    struct mlir_span symbol = mlir_symbol(op, "sym_name");
    if (!symbol.at || (!is_function && !mlir_is(op->name, "sdy.mesh")))
        return diag_error(reader->diag, op->place, "expected a function or a mesh, found '%.*s'",
                          SPAN(op->name)) ||
               diag_hint(reader->diag, "give a whole StableHLO module; in JAX, that is lowered.as_text()");
    void **definition = map_slot(&reader->module->symbols, symbol.at, mlir_length(symbol));
    if (*definition)
        return diag_error(reader->diag, op->place, "@%.*s is defined twice", SPAN(symbol)) ||
               diag_hint(reader->diag, "give each function and mesh a name of its own");
    *definition = COPY(reader->arena, struct mlir_span, &op->text, 1);
    return is_function ? add_function(reader, op, symbol, candidates) : mlir_read_mesh(reader, op, symbol);
}

bool mlir_read_symbols(struct mlir_reader *reader, const struct mlir_op *module, struct mlir_function **entry)
{
    struct candidates candidates = {0};
    EACH (op, module->blocks.at->ops)
        if (!add_symbol(reader, *op, &candidates))
            return false;
    *entry = map_find(&reader->functions, "main");
    if (!*entry && candidates.count == 1)
        *entry = candidates.last;
    return *entry ||
           diag_error(reader->diag, module->place, "the module has no @main, and %d public functions",
                      candidates.count) ||
           diag_hint(reader->diag, "name the function to plan @main");
}

struct mlir_function *mlir_callee(struct mlir_reader *reader, const struct mlir_op *call)
{
    struct mlir_span symbol =
        mlir_symbol(call, mlir_ends(call->name, "composite") ? "decomposition" : "callee");
    if (!symbol.at)
        symbol = mlir_span_of("");
    struct mlir_function *callee = map_get(&reader->functions, symbol.at, mlir_length(symbol));
    if (callee)
        return callee;
    const char *name = mlir_string(reader->scratch, symbol);
    const char *meant = suggest(name, reader->function_names.at, reader->function_names.count);
    diag_error(reader->diag, call->place, "the module has no body for a function @%s", name);
    if (meant)
        diag_hint(reader->diag, "did you mean @%s?", meant);
    else
        diag_hint(reader->diag, "give the whole module, with every function that it calls");
    return NULL;
}
