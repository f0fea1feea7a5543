/* Reads the attributes that planning needs from their text, and keeps the others as they are. */
#include <string.h>

#include "shardplan/base/text.h"
#include "shardplan/read/assemble.h"

/* More devices than any mesh has. */
enum { LARGEST_GROUP = 1 << 20 };

typedef VEC(int64_t) list;

struct reader {
    struct hlo_scan scan; /* in scratch memory */
    struct arena *arena;
    struct instr *instr;
};

static void set(struct reader *r, enum attr_key key, list values)
{
    attr_set(r->arena, r->instr, key, values.at, values.count);
}

static bool push_int(struct reader *r, list *values)
{
    int64_t number;
    if (!scan_int(&r->scan, &number))
        return false;
    PUSH(r->scan.arena, *values, number);
    return true;
}

/* list: open (integer (',' integer)*)? close */
static bool read_list(struct reader *r, const char *open, const char *close, list *values)
{
    bool ok = scan_expect(&r->scan, open);
    for (int i = 0; ok && !scan_take(&r->scan, close); i++)
        ok = (i == 0 || scan_expect(&r->scan, ",")) && push_int(r, values);
    return ok;
}

static bool read_word(struct reader *r, const struct op_attr *attr, list *values)
{
    static const char *const truths[] = {"false", "true", NULL};
    struct op_attr choice = {.words = attr->form == FORM_BOOL ? truths : attr->words};
    const char *word = span_string(r->scan.arena, scan_word(&r->scan));
    int index = op_attr_word(&choice, word);
    PUSH(r->scan.arena, *values, index);
    if (index >= 0)
        return true;
    struct text words = {.arena = r->scan.arena};
    for (int i = 0; choice.words[i]; i++)
        text_printf(&words, "%s%s", i ? ", " : "", choice.words[i]);
    return diag_error(r->scan.diag, r->scan.place, "%s cannot be '%s'", attr->name, word) ||
           diag_hint(r->scan.diag, "use one of: %s", text_string(&words));
}

/* Two or three integers between separators, one for each of three lists. */
static bool read_triple(struct reader *r, const char *separator, int64_t usual_third, list parts[3])
{
    if (!push_int(r, &parts[0]) || !scan_expect(&r->scan, separator) || !push_int(r, &parts[1]))
        return false;
    if (scan_take(&r->scan, separator))
        return push_int(r, &parts[2]);
    PUSH(r->scan.arena, parts[2], usual_third);
    return true;
}

/* slice: '{' ('[' start ':' limit (':' stride)? ']' ','?)* '}' */
static bool read_slice(struct reader *r)
{
    list parts[3] = {0};
    bool is_braced = scan_take(&r->scan, "{");
    for (; scan_take(&r->scan, "["); scan_take(&r->scan, ","))
        if (!read_triple(r, ":", 1, parts) || !scan_expect(&r->scan, "]"))
            return false;
    set(r, ATTR_SLICE_STARTS, parts[0]);
    set(r, ATTR_SLICE_LIMITS, parts[1]);
    set(r, ATTR_SLICE_STRIDES, parts[2]);
    return !is_braced || scan_expect(&r->scan, "}");
}

/* padding: low '_' high ('_' interior)? ('x' padding)? */
static bool read_padding(struct reader *r)
{
    list parts[3] = {0};
    do {
        if (!read_triple(r, "_", 0, parts))
            return false;
    } while (scan_take(&r->scan, "x"));
    set(r, ATTR_PAD_LOW, parts[0]);
    set(r, ATTR_PAD_HIGH, parts[1]);
    set(r, ATTR_PAD_INTERIOR, parts[2]);
    return true;
}

static bool read_window_field(struct reader *r, const struct window_field *field)
{
    list low = {0}, high = {0};
    do {
        if (!push_int(r, &low) || (field->paired && !(scan_expect(&r->scan, "_") && push_int(r, &high))))
            return false;
    } while (scan_take(&r->scan, "x"));
    set(r, field->key, low);
    if (field->paired)
        set(r, ATTR_PAD_HIGH, high);
    return true;
}

/* window: '{' (field '=' entry ('x' entry)*)* '}' */
static bool read_window(struct reader *r)
{
    bool is_braced = scan_take(&r->scan, "{");
    while (scan_peek(&r->scan) != (is_braced ? '}' : '\0')) {
        const struct window_field *field = window_fields;
        while (field->name && !scan_take_word(&r->scan, field->name))
            field++;
        if (!field->name)
            return scan_fail(&r->scan, "size, stride, pad, lhs_dilate, rhs_dilate or rhs_reversal");
        if (!scan_expect(&r->scan, "=") || !read_window_field(r, field))
            return false;
    }
    return !is_braced || scan_expect(&r->scan, "}");
}

/* The two letters and the digits of one array, such as b01f. */
static bool read_labels(struct reader *r, const char *letters, enum attr_key key)
{
    scan_peek(&r->scan);
    const char *labels = r->scan.at;
    int rank = (int)strspn(labels, "bfio0123456789");
    list dimensions = {0};
    for (int i = 0; i < MAX(rank, 2); i++) {
        const char *found = memchr(labels, i < 2 ? letters[i] : '0' + i - 2, (size_t)rank);
        if (!found)
            return scan_fail(&r->scan, "dim_labels such as b01f_01io->b01f");
        PUSH(r->scan.arena, dimensions, found - labels);
    }
    r->scan.at += rank;
    set(r, key, dimensions);
    return true;
}

static bool read_dim_labels(struct reader *r)
{
    return read_labels(r, "bf", ATTR_CONV_INPUT_DIMS) && scan_expect(&r->scan, "_") &&
           read_labels(r, "io", ATTR_CONV_KERNEL_DIMS) && scan_expect(&r->scan, "->") &&
           read_labels(r, "bf", ATTR_CONV_OUTPUT_DIMS);
}

/* The first `count` devices of an array of these sizes, transposed into `order` if there is one. */
static bool take_devices(struct reader *r, int64_t count, list sizes, list order, list *group)
{
    bool suits =
        count >= 0 && count <= LARGEST_GROUP && sizes.count <= MAX_RANK && order.count <= sizes.count;
    int64_t strides[MAX_RANK], stride = 1;
    for (int d = sizes.count - 1; suits && d >= 0; d--) {
        suits = sizes.at[d] > 0 && sizes.at[d] <= LARGEST_GROUP / stride &&
                (d >= order.count || (order.at[d] >= 0 && order.at[d] < sizes.count));
        strides[d] = stride;
        stride *= suits ? sizes.at[d] : 1;
    }
    if (!suits)
        return diag_error(r->scan.diag, r->scan.place, "these replica_groups do not fit together") ||
               diag_hint(r->scan.diag, "write them as [2,4]<=[8] or {{0,1,2,3},{4,5,6,7}}");
    for (int64_t i = 0; i < count; i++) {
        int64_t device = 0, rest = i;
        for (int d = (order.count ? order.count : sizes.count) - 1; d >= 0; d--) {
            int64_t from = order.count ? order.at[d] : d;
            device += rest % sizes.at[from] * strides[from];
            rest /= sizes.at[from];
        }
        PUSH(r->scan.arena, *group, device);
    }
    return true;
}

/* iota-groups: '[' groups ',' size ']' '<=' '[' sizes ']' ('T' '(' order ')')? */
static bool read_iota_group(struct reader *r, list *group)
{
    list counts = {0}, sizes = {0}, order = {0};
    return read_list(r, "[", "]", &counts) && scan_expect(&r->scan, "<=") && read_list(r, "[", "]", &sizes) &&
           (!scan_take(&r->scan, "T") || read_list(r, "(", ")", &order)) &&
           take_devices(r, counts.count == 2 ? counts.at[1] : -1, sizes, order, group);
}

/* mesh-groups: 'mesh[' (axis '=' size ','?)* ']' devices? '{' (axis part? ','?)* '}'
 * Only a group's size and axes are priced, so a part of an axis counts as all of it. */
static bool read_mesh_group(struct reader *r, list *group)
{
    const char *chosen = strchr(r->scan.at, '{');
    list sizes = {0}, order = {0};
    int64_t count = 1;
    for (; scan_take(&r->scan, "'"); scan_take(&r->scan, ",")) {
        const char *quoted =
            arena_printf(r->scan.arena, "'%s'", span_string(r->scan.arena, scan_word(&r->scan)));
        if (!scan_expect(&r->scan, "'") || !scan_expect(&r->scan, "=") || !push_int(r, &sizes))
            return false;
        int64_t size = sizes.at[sizes.count - 1];
        if (sizes.count <= MAX_RANK && chosen && strstr(chosen, quoted)) {
            PUSH(r->scan.arena, order, sizes.count - 1);
            count = size > 0 && count > 0 && size <= LARGEST_GROUP / count ? count * size : -1;
        }
    }
    r->scan.at += strlen(r->scan.at);
    return take_devices(r, count, sizes, order, group);
}

/* groups: iota-groups | mesh-groups | '{' (list ','?)* '}' */
static bool read_groups(struct reader *r, bool wants_all, list *values)
{
    if (scan_peek(&r->scan) == '[')
        return read_iota_group(r, values);
    if (scan_take(&r->scan, "mesh["))
        return read_mesh_group(r, values);
    if (!scan_expect(&r->scan, "{"))
        return false;
    for (list others = {0}; !scan_take(&r->scan, "}"); scan_take(&r->scan, ","), others.count = 0)
        if (!read_list(r, "{", "}", wants_all || values->count == 0 ? values : &others))
            return false;
    return true;
}

static bool read_simple(struct reader *r, const struct op_attr *attr, list *values)
{
    if (attr->form == FORM_WORD || attr->form == FORM_BOOL)
        return read_word(r, attr, values);
    if (attr->form == FORM_GROUPS || attr->form == FORM_PAIRS)
        return read_groups(r, attr->form == FORM_PAIRS, values);
    return attr->form == FORM_LIST && scan_peek(&r->scan) == '{' ? read_list(r, "{", "}", values)
                                                                 : push_int(r, values);
}

static bool read_attribute(struct reader *r, const struct op_attr *attr)
{
    list values = {0};
    switch (attr->form) {
    case FORM_SLICE:
        return read_slice(r);
    case FORM_PADDING:
        return read_padding(r);
    case FORM_WINDOW:
        return read_window(r);
    case FORM_DIM_LABELS:
        return read_dim_labels(r);
    default:
        if (!read_simple(r, attr, &values))
            return false;
        set(r, attr->key, values);
        return true;
    }
}

static bool needs_distinct_names(const struct assembly *a)
{
    struct map names = {.arena = a->parsed->scratch};
    EACH (attribute, a->statement->attributes) {
        if (map_find(&names, attribute->name))
            return diag_error(a->parsed->diag, attribute->place, "'%s' has %s twice", a->statement->name,
                              attribute->name) ||
                   diag_hint(a->parsed->diag, "keep one");
        map_put(&names, attribute->name, attribute);
    }
    return true;
}

bool assemble_attributes(struct assembly *a, struct instr *instr)
{
    struct arena *arena = a->parsed->arena;
    if (a->statement->attributes.count > 1 && !needs_distinct_names(a))
        return false;
    EACH (attribute, a->statement->attributes) {
        const struct op_attr *attr = op_attr_find(instr->op, attribute->name);
        enum attr_form form = attr ? attr->form : FORM_TEXT;
        struct reader r = {scan_text(a->parsed->scratch, a->parsed->diag, attribute->text, attribute->place),
                           arena, instr};
        if (form != FORM_TEXT && !(read_attribute(&r, attr) && scan_end(&r.scan)))
            return false;
        if (form == FORM_TEXT || form == FORM_GROUPS || form == FORM_PAIRS)
            PUSH(arena, instr->extras,
                 (struct extra){arena_printf(arena, "%s", attribute->name),
                                arena_printf(arena, "%s", attribute->text)});
    }
    return true;
}
