/* Parses specs that name their axes: ours, with JAX's PartitionSpec as a variant, Shardy's, and XLA's
 * named shardings. */
#include "shardplan/sharding/notation.h"

#include <string.h>
#include <strings.h>

#include "shardplan/base/choice.h"
#include "shardplan/base/text.h"
#include "shardplan/base/token.h"

/* What an axis is read for, where not for a dimension. */
enum { FOR_REPLICATED = -1 };

struct parser {
    const struct notation *notation;
    struct pin *pin;
    const char *at;
    unsigned seen;
    struct own_axes axes; /* of the mesh that the text is for */
};

static bool accept(struct parser *parser, const char *token)
{
    return take_token(&parser->at, token);
}

/* The bracket that will close the one that is here, or NULL. */
static const char *accept_bracket(struct parser *parser)
{
    return accept(parser, "[") ? "]" : accept(parser, "(") ? ")" : accept(parser, "{") ? "}" : NULL;
}

static bool malformed(const struct parser *parser)
{
    struct diag *diag = parser->notation->diag;
    return diag_error(diag, parser->pin->place, "'%.200s' is not a spec", parser->pin->text) ||
           diag_hint(
               diag,
               "write one like [x,-] or [data*model,?]: - keeps a dimension whole, and ? leaves it open");
}

static int axis_of(const struct parser *parser, const char *name)
{
    const struct notation *notation = parser->notation;
    const struct graph_axis *own = own_axis_named(parser->axes, name);
    if (!own)
        return mesh_parse_axis(notation->mesh, name, parser->pin->place, notation->diag);
    int axis = match_own_axis(notation, parser->axes, own);
    if (axis == NO_AXIS) {
        diag_error(notation->diag, parser->pin->place,
                   "the program's shardings need another mesh: %s has no axis for their %s=%d",
                   mesh_text(notation->arena, notation->mesh), name, own->size);
        hint_other_mesh(notation, parser->axes, 0);
    }
    return axis;
}

/* name := word | 'word' | "word" */
static const char *parse_name(struct parser *parser)
{
    const char *quote = accept(parser, "\"") ? "\"" : accept(parser, "'") ? "'" : NULL;
    size_t length = strcspn(parser->at, quote ? quote : "[](){}*,?");
    const char *name = trimmed(parser->notation->arena, parser->at, length);
    parser->at += length;
    return *name && (!quote || accept(parser, quote)) ? name : NULL;
}

static bool add_axis(struct parser *parser, const char *name, int dimension)
{
    struct diag *diag = parser->notation->diag;
    struct pin *pin = parser->pin;
    if (accept(parser, ":"))
        return diag_error(diag, pin->place, "'%.200s' uses a part of axis '%s'", pin->text, name) ||
               diag_hint(diag, "split that axis in two in the program's mesh, or give --ignore-shardings");
    int axis = axis_of(parser, name);
    if (axis < 0)
        return axis == DROPPED_AXIS;
    if (parser->seen >> axis & 1)
        return diag_error(diag, pin->place, "'%.200s' uses axis '%s' twice", pin->text, name) ||
               diag_hint(diag, "an axis splits at most one dimension of an array");
    parser->seen |= 1U << axis;
    if (parser->notation->mesh->axes[axis].size == 1)
        return true;
    if (dimension == FOR_REPLICATED)
        pin->replicated |= 1U << axis;
    else
        pin->spec = spec_append(pin->spec, dimension, axis);
    return true;
}

static bool means_whole(const struct parser *parser, const char *name)
{
    return strcmp(name, "-") == 0 ||
           (strcmp(name, "None") == 0 && mesh_find_axis(parser->notation->mesh, name) < 0);
}

/* dimension := "-" | axes("*") | bracket [axes(",")] bracket      axes(s) := (name s)* (name | "?") */
static bool parse_dimension(struct parser *parser, int dimension)
{
    const char *close = accept_bracket(parser);
    for (bool first = true; first || accept(parser, close ? "," : "*"); first = false) {
        if (close && accept(parser, close))
            return true;
        if (dimension != FOR_REPLICATED && accept(parser, "?")) {
            parser->pin->open |= 1U << dimension;
            break;
        }
        const char *name = parse_name(parser);
        if (!name)
            return malformed(parser);
        if (first && means_whole(parser, name))
            break;
        if (!add_axis(parser, name, dimension))
            return false;
    }
    return !close || accept(parser, close) || malformed(parser);
}

/* dimensions := bracket [dimension [priority] ("," dimension [priority])*] bracket */
static bool parse_dimensions(struct parser *parser, int *rank)
{
    const char *close = accept_bracket(parser);
    *rank = 0;
    while (close && !accept(parser, close)) {
        if (*rank == MAX_RANK)
            return malformed(parser);
        if (!parse_dimension(parser, (*rank)++))
            return false;
        if (accept(parser, "p"))
            parser->at += strspn(parser->at, "0123456789");
        if (!accept(parser, ","))
            return accept(parser, close) || malformed(parser);
    }
    return close || malformed(parser);
}

/* own-mesh := axes close */
static bool parse_own_mesh(struct parser *parser, const char *close)
{
    struct diag *diag = parser->notation->diag;
    parser->axes = (struct own_axes){0};
    if (!parse_own_axes(parser->notation->arena, &parser->at, &parser->axes))
        return malformed(parser);
    if (strstr(parser->at, "device_ids="))
        return diag_error(diag, parser->pin->place, "'%.200s' has its own order of devices",
                          parser->pin->text) ||
               diag_hint(diag, "write all shardings for one order, or give --ignore-shardings");
    return accept(parser, close) || malformed(parser);
}

/* mesh := "@" symbol | "mesh<" own-mesh */
static bool parse_mesh_reference(struct parser *parser)
{
    if (accept(parser, "mesh") && accept(parser, "<"))
        return parse_own_mesh(parser, ">");
    parser->at += strcspn(parser->at, ",");
    return true;
}

/* named := "," ("replicated" | "manual" | "unreduced" | dimensions ["," "replicated=" dimension] ...)
 * A value that is annotated unreduced is planned as the finished sum. */
static bool parse_named(struct parser *parser, int *rank)
{
    if (!accept(parser, ","))
        return malformed(parser);
    *rank = ANY_RANK;
    if (accept(parser, "replicated"))
        return true;
    if (accept(parser, "manual") || accept(parser, "unreduced")) {
        parser->pin->open = ~0U;
        return true;
    }
    if (!parse_dimensions(parser, rank))
        return false;
    if (*rank == 0) /* as on a mesh of one chosen device, for any array */
        *rank = ANY_RANK;
    if (accept(parser, ",") && accept(parser, "replicated") && accept(parser, "="))
        return parse_dimension(parser, FOR_REPLICATED);
    return true;
}

/* ours := "replicated" | ["P" | "PartitionSpec"] dimensions */
static bool parse_ours(struct parser *parser, int *rank)
{
    *rank = ANY_RANK;
    if (strcasecmp(parser->at, "replicated") == 0)
        return true;
    if (accept(parser, "P"))
        accept(parser, "artitionSpec");
    return parse_dimensions(parser, rank) && ((accept(parser, "") && !*parser->at) || malformed(parser));
}

bool pin_parse(const struct notation *notation, struct pin *pin, int *rank)
{
    struct parser parser = {notation, pin, pin->text, 0, first_mesh_axes(notation->graph)};
    if (accept(&parser, "<"))
        return parse_mesh_reference(&parser) && parse_named(&parser, rank);
    if (accept(&parser, "{mesh"))
        return parse_own_mesh(&parser, "") && parse_named(&parser, rank);
    return *parser.at == '{' ? pin_parse_tiles(notation, pin, rank) : parse_ours(&parser, rank);
}
