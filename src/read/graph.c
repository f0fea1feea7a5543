/* Finds a program's format from its content. */
#include "shardplan/read/graph.h"

#include <string.h>

#include "shardplan/base/token.h"
#include "shardplan/read/hlo.h"

static bool is_jaxpr(const char *start)
{
    return (*start == '{' && starts_with(after_blanks(start + 1), "lambda")) ||
           (starts_with(start, "let ") && strstr(start, "{ lambda"));
}

static bool is_mlir(const char *start)
{
    return strstr(start, "func.func") || strstr(start, "vhlo.func") || strstr(start, "\"builtin.module\"") ||
           starts_with(start, "module") || starts_with(start, "#loc");
}

/* What a file is that we cannot read. */
static const char *describe(const char *start)
{
    if (*start == '\0')
        return "is empty";
    if (is_jaxpr(start))
        return "is a jaxpr, which has not been lowered yet";
    if (strstr(start, "computations {") && strstr(start, "opcode:"))
        return "is an HLO protobuf in text format";
    return "is not a JSON graph, HLO text or StableHLO text";
}

struct graph *read_graph(struct arena *arena, const struct source *source, struct diag *diag)
{
    const char *start = after_blanks(source->text), *second = *start ? after_blanks(start + 1) : start;
    if (*start == '{' && *second == '"' && !strstr(start, "\nHloModule "))
        return read_json_graph(arena, source, diag);
    const char *module = hlo_module_start(start);
    bool starts_line = module && (module == start || module[-1] == '\n');
    if (!starts_line && is_mlir(start))
        return read_stablehlo(arena, source, diag);
    if (module || starts_with(start, "ENTRY ") || strstr(start, "\nENTRY "))
        return read_hlo(arena, source, diag);
    if ((*start == '{' || *start == '[' || strstr(start, "\"instructions\"")) && !is_jaxpr(start))
        return read_json_graph(arena, source, diag);
    diag_error(diag, (struct place){.file = source->name}, "the file %s", describe(start));
    diag_hint(diag, "from JAX, save the text of jax.jit(f).lower(*args).as_text(debug_info=True)");
    return NULL;
}
