/* Says which arguments are new, gone, resized or in another place. */
#include "shardplan/report/signature.h"

#include <string.h>
#include <strings.h>

#include "shardplan/base/map.h"
#include "shardplan/report/paths.h"

struct names {
    const char **at;
    int count, capacity;
};

static struct map by_label(struct arena *arena, struct report_values arguments)
{
    struct map map = {.arena = arena};
    for (int i = arguments.count - 1; i >= 0; i--)
        if (arguments.at[i].label)
            map_put(&map, arguments.at[i].label, &arguments.at[i]);
    return map;
}

static struct names missing_from(struct arena *arena, const struct map *labels,
                                 struct report_values arguments)
{
    struct names names = {0};
    EACH (argument, arguments)
        if (!map_find(labels, argument->label))
            PUSH(arena, names, argument->label);
    return names;
}

static void put_names(struct text *out, struct names names, const char *what)
{
    if (names.count)
        text_printf(out, "%s%d %s %s (%s)", out->length ? "; " : "", names.count,
                    names.count == 1 ? "argument is" : "arguments are", what,
                    brief_names(out->arena, names.at, names.count));
}

const char *signature_change(struct arena *arena, struct report_values old, struct report_values new)
{
    struct map olds = by_label(arena, old), news = by_label(arena, new);
    if (olds.count != (size_t)old.count || news.count != (size_t) new.count)
        return NULL; /* labels are missing, or do not tell arguments apart */
    struct names resized = {0};
    int moved = 0, first_moved = 0;
    for (int i = new.count - 1; i >= 0; i--) {
        const struct report_value *was = map_find(&olds, new.at[i].label);
        if (was && strcasecmp(was->shape, new.at[i].shape) != 0)
            PUSH(arena, resized, was->label);
        if (was && was - old.at != i)
            moved++, first_moved = i;
    }
    struct text text = {.arena = arena};
    if (moved && old.count == new.count) {
        const struct report_value *was = map_find(&olds, new.at[first_moved].label);
        text_printf(&text, "the arguments are reordered (%d have moved, such as %s from position %d to %d)",
                    moved, was->label, (int)(was - old.at), first_moved);
    }
    put_names(&text, missing_from(arena, &olds, new), "new");
    put_names(&text, missing_from(arena, &news, old), "gone");
    put_names(&text, resized, "of another shape");
    return text.length ? text_string(&text) : NULL;
}
