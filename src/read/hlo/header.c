/* Reads what an HLO module says of the whole program: its mesh, its donations and its results' shardings. */
#include <string.h>

#include "shardplan/base/token.h"
#include "shardplan/read/hlo.h"

const struct attribute *hlo_header(const struct hlo_reader *reader, const char *name)
{
    EACH (attribute, reader->header)
        if (strcmp(attribute->name, name) == 0)
            return attribute;
    return NULL;
}

static const char *header_text(const struct hlo_reader *reader, const char *name)
{
    const struct attribute *attribute = hlo_header(reader, name);
    return attribute ? attribute->text : NULL;
}

/* mesh: '#sdy.mesh<[' (string '=' size ','?)* ']' ... '>'
 * The first that has axes is the program's. */
static bool read_mesh(struct hlo_reader *r, struct hlo_scan *scan, struct span symbol)
{
    struct graph *graph = r->parsed.graph;
    bool is_first = graph->mesh.count == 0;
    if (!scan_expect(scan, "#sdy.mesh") || !scan_expect(scan, "<"))
        return false;
    const char *start = scan->at;
    if (!scan_expect(scan, "["))
        return false;
    if (scan_peek(scan) == ']')
        *map_slot(&r->empty_meshes, symbol.at, symbol.length) = r;
    else if (is_first)
        graph->mesh_symbol = span_string(r->parsed.arena, symbol);
    for (; scan_take(scan, "\""); scan_take(scan, ",")) {
        struct span name = {scan->at, strcspn(scan->at, "\"")};
        scan->at += name.length;
        if (!scan_expect(scan, "\"") || !scan_expect(scan, "="))
            return false;
        int size = hlo_id(scan->at);
        if (size == 0)
            return scan_fail(scan, "the size of a mesh axis");
        scan_word(scan);
        if (is_first)
            PUSH(r->parsed.arena, graph->mesh, (struct graph_axis){span_string(r->parsed.arena, name), size});
    }
    scan->at += strcspn(scan->at, ">");
    char *text = arena_strndup(r->parsed.scratch, start, (size_t)(scan->at - start));
    r->other_meshes.arena = r->parsed.scratch;
    if (is_first)
        r->first_mesh = text;
    else if (!r->first_mesh || strcmp(text, r->first_mesh) != 0)
        *map_slot(&r->other_meshes, symbol.at, symbol.length) = text;
    return scan_expect(scan, ">");
}

/* meshes: '{' (symbol '=' mesh ','?)* '}' */
bool hlo_read_meshes(struct hlo_reader *reader)
{
    const struct attribute *frontend = hlo_header(reader, "frontend_attributes");
    const char *meshes = frontend ? field_of(reader->parsed.scratch, frontend->text, "xla.sdy.meshes") : NULL;
    if (!meshes)
        return true;
    struct hlo_scan scan = scan_text(reader->parsed.scratch, reader->parsed.diag, meshes, frontend->place);
    scan_take(&scan, "{");
    for (struct span symbol; (symbol = scan_word(&scan)).length > 0; scan_take(&scan, ","))
        if (!scan_expect(&scan, "=") || !read_mesh(reader, &scan, symbol))
            return false;
    return true;
}

/* Steps into one element of a tuple. */
static bool read_step(struct hlo_scan *scan, const struct hlo_type **type, int *leaf)
{
    int64_t index;
    if (!scan_int(scan, &index))
        return false;
    if (index < 0 || index >= (*type)->count)
        return diag_error(scan->diag, scan->place,
                          "a donation names a parameter or a result that the entry lacks") ||
               diag_hint(scan->diag, "correct or remove input_output_alias and buffer_donor");
    *type = &(*type)->elements[index];
    *leaf += (*type)->first_leaf;
    return true;
}

/* path: '{' (index ','?)* '}' */
static bool read_path(struct hlo_scan *scan, const struct hlo_type *type, int *leaf)
{
    if (!scan_expect(scan, "{"))
        return false;
    for (; type->is_tuple; scan_take(scan, ","))
        if (!read_step(scan, &type, leaf))
            return false;
    return scan_expect(scan, "}");
}

/* donor: '(' number ',' path (',' kind)? ')' */
static bool read_donor(struct hlo_scan *scan, struct graph *graph, int *leaf)
{
    const struct hlo_type *type = &graph->hlo->parameters;
    if (!scan_expect(scan, "(") || !read_step(scan, &type, leaf) || !scan_expect(scan, ",") ||
        !read_path(scan, type, leaf))
        return false;
    if (scan_take(scan, ","))
        scan_word(scan);
    graph->inputs[*leaf].donated = true;
    return scan_expect(scan, ")");
}

/* donations: '{' ((path ':')? donor ','?)* '}' */
static bool read_donations(struct hlo_reader *r, const char *name)
{
    struct graph *graph = r->parsed.graph;
    const struct attribute *attribute = hlo_header(r, name);
    if (!attribute)
        return true;
    struct hlo_scan scan = scan_text(r->parsed.scratch, r->parsed.diag, attribute->text, attribute->place);
    for (scan_take(&scan, "{"); !scan_take(&scan, "}"); scan_take(&scan, ",")) {
        int output = 0, input = 0;
        bool is_paired = scan_peek(&scan) == '{';
        if ((is_paired && !(read_path(&scan, &graph->hlo->result, &output) && scan_expect(&scan, ":"))) ||
            !read_donor(&scan, graph, &input))
            return false;
        /* XLA pairs buffers of equal bytes, but only equal sizes can share a spec. */
        if (is_paired && shape_same_sizes(region_parameter(graph->entry, input)->shape,
                                          region_return(graph->entry)->operands[output]->shape))
            graph->outputs[output].tied = input;
    }
    return true;
}

/* JAX annotates a result with a custom call, or with a reshape that changes nothing. */
static bool annotations_result(const struct parsed_module *parsed, const struct value *value)
{
    const struct instr *instr = value->instr;
    if (instr->op == OP_RESHAPE)
        return value->annotation.text && instr->operand_count == 1 &&
               shape_equal(value->shape, instr->operands[0]->shape);
    return map_get(&parsed->result_annotations, &instr, sizeof(struct instr *)) != NULL;
}

/* Once the user annotates one result, JAX gives the root tuple {replicated} for each of the others too. */
static void read_output_annotations(struct parsed_module *parsed)
{
    struct instr *end = region_return(parsed->graph->entry);
    const struct statement *root = parsed->entry->root;
    bool is_filled_in = false;
    for (int i = 0; i < end->operand_count; i++)
        is_filled_in |= annotations_result(parsed, end->operands[i]);
    for (int i = 0; i < end->operand_count; i++) {
        struct annotation *annotation = &parsed->graph->outputs[i].annotation;
        const char *text = strcmp(root->opcode, "tuple") == 0 ? leaf_text(root->annotations, i) : NULL;
        if (text && !(is_filled_in && strcmp(text, "{replicated}") == 0))
            *annotation = (struct annotation){text, root->place};
        /* Where there are both spellings, Shardy's wins. */
        for (; annotations_result(parsed, end->operands[i]);
             end->operands[i] = end->operands[i]->instr->operands[0])
            if (!annotation->text || annotation->text[0] != '<')
                *annotation = end->operands[i]->annotation;
    }
}

static bool is_partitioned(const struct hlo_reader *r)
{
    const char *scheduled = header_text(r, "is_scheduled");
    return hlo_id(header_text(r, "num_partitions")) > 1 &&
           (strstr(r->parsed.entry->name, "_spmd") || (scheduled && strcmp(scheduled, "true") == 0));
}

/* In "{(f32[8]{0:S(5)}, f32[8]{0})->...}", memory space 5 is the host's. */
static void read_memory_spaces(const char *layout, const struct region *entry)
{
    const char *at = layout ? strchr(layout, '[') : NULL;
    for (int i = 0; at && i < entry->parameter_count; i++, at = strchr(at + 1, '[')) {
        size_t length = strcspn(at + 1, "[}");
        for (size_t k = 0; k < length; k++)
            region_parameter(entry, i)->on_host |= starts_with(at + k, "S(5)");
    }
}

bool hlo_read_signature(struct hlo_reader *reader)
{
    struct parsed_module *parsed = &reader->parsed;
    if (is_partitioned(reader))
        return diag_error(parsed->diag, parsed->entry->place,
                          "the program is already partitioned: its shapes are those of one device") ||
               diag_hint(parsed->diag,
                         "plan the dump named *before_optimizations*, or lowered.as_text(\"hlo\")");
    const char *layout = header_text(reader, "entry_computation_layout");
    parsed->graph->hlo->layout = layout ? arena_printf(parsed->arena, "%s", layout) : NULL;
    read_memory_spaces(layout, parsed->graph->entry);
    read_output_annotations(parsed);
    return read_donations(reader, "input_output_alias") && read_donations(reader, "buffer_donor");
}
