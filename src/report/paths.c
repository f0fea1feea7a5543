/* Pairs arrays by path. Longer common endings go first, so that opt.mu['w'] finds its own moment and not the
 * weight. A part of a path that one match has kept is not dropped for another, nor are its numbered siblings:
 * otherwise a new layer would pass for an old one under another prefix. */
#include "shardplan/report/paths.h"

#include <stdlib.h>
#include <string.h>

#include "shardplan/base/fold.h"
#include "shardplan/base/map.h"
#include "shardplan/base/text.h"

enum { MOST_PARTS = 32, MOST_PATTERNS_SHOWN = 6 };

static const char SEPARATORS[] = "[]'\"./\\";

/* An array, with its path as "/params/layers/3/wq". */
struct path {
    struct named_array *array;
    const char *text;
    int count;
    size_t start[MOST_PARTS + 1]; /* of each part's slash, then the end */
};

struct paths {
    struct path *at;
    int count;
};

/* The arrays with one ending and size that are still free. */
struct rivals {
    VEC(struct path *) sides[2];
};

static struct paths split_paths(struct arena *arena, struct named_arrays arrays)
{
    struct paths paths = {NEW(arena, struct path, arrays.count), 0};
    EACH (array, arrays) {
        struct path *path = &paths.at[paths.count++];
        struct text text = {.arena = arena};
        for (const char *at = array->path; *(at += strspn(at, SEPARATORS)); at += strcspn(at, SEPARATORS)) {
            if (path->count < MOST_PARTS)
                path->start[path->count++] = text.length;
            text_printf(&text, "/%.*s", (int)strcspn(at, SEPARATORS), at);
        }
        path->start[path->count] = text.length;
        path->text = text_string(&text);
        path->array = array;
    }
    return paths;
}

/* The path up to and with one part, less that part's digits. */
static const char *stem_of(struct arena *arena, const struct path *path, int part)
{
    char *stem = arena_strndup(arena, path->text, path->start[part + 1]), *end = stem + path->start[part];
    for (const char *at = end; *at; at++)
        if (*at < '0' || *at > '9')
            *end++ = *at;
    *end = '\0';
    return stem;
}

static void keep_parts(struct arena *arena, struct map *kept, struct path *path)
{
    for (int part = path->array->dropped; part < path->count; part++)
        map_put(kept, stem_of(arena, path, part), path);
}

static bool may_drop(struct arena *arena, const struct map *kept, const struct path *path, int parts)
{
    for (int part = 0; part < parts; part++)
        if (map_find(kept, stem_of(arena, path, part)))
            return false;
    return true;
}

static int by_first_use(const void *left, const void *right)
{
    const struct path *a = *(struct path *const *)left, *b = *(struct path *const *)right;
    int order = a->array->first_use - b->array->first_use;
    return order ? order : (a > b) - (a < b);
}

/* As many on both sides are the same state in the same order. Of more, the weight is the one read first. */
static int pair_rivals(struct rivals *rivals)
{
    int ours = rivals->sides[0].count, theirs = rivals->sides[1].count;
    for (int side = 0; ours && theirs && ours != theirs && side < 2; side++)
        qsort(rivals->sides[side].at, (size_t)rivals->sides[side].count, sizeof(struct path *), by_first_use);
    for (int i = 0; i < MIN(ours, theirs); i++) {
        struct named_array *a = rivals->sides[0].at[i]->array, *b = rivals->sides[1].at[i]->array;
        a->twin = b;
        b->twin = a;
    }
    return MIN(ours, theirs);
}

/* Pairs those whose last `length` parts agree; all their parts, if that is 0. */
static void pair_round(struct arena *arena, const struct paths sides[2], int length, struct map *kept)
{
    struct map by_key = {.arena = arena};
    VEC(struct rivals *) all = {0};
    for (int side = 0; side < 2; side++) {
        EACH (path, sides[side]) {
            int dropped = length ? path->count - length : 0;
            if (path->array->twin || dropped < 0 || (side == 0 && !may_drop(arena, kept, path, dropped)))
                continue;
            const char *key =
                arena_printf(arena, "%s%s", path->array->sizes, path->text + path->start[dropped]);
            struct rivals *rivals = map_find(&by_key, key);
            if (!rivals) {
                map_put(&by_key, key, rivals = NEW(arena, struct rivals, 1));
                PUSH(arena, all, rivals);
            }
            PUSH(arena, rivals->sides[side], path);
        }
    }
    EACH (rivals, all) {
        int paired = pair_rivals(*rivals);
        for (int i = 0; i < paired; i++) {
            struct path *path = (*rivals)->sides[0].at[i];
            path->array->dropped = length ? path->count - length : 0;
            keep_parts(arena, kept, path);
        }
    }
}

static void pair_paths(struct named_arrays ours, struct named_arrays theirs, int longest_ending)
{
    struct arena *scratch = arena_new();
    struct paths sides[] = {split_paths(scratch, ours), split_paths(scratch, theirs)};
    struct map kept = {.arena = scratch};
    EACH (path, sides[0])
        if (path->array->twin)
            keep_parts(scratch, &kept, path);
    pair_round(scratch, sides, 0, &kept);
    for (int length = longest_ending; length > 0; length--)
        pair_round(scratch, sides, length, &kept);
    arena_free(scratch);
}

void pair_equal_paths(struct named_arrays ours, struct named_arrays theirs)
{
    pair_paths(ours, theirs, 0);
}

void pair_path_endings(struct named_arrays ours, struct named_arrays theirs)
{
    pair_paths(ours, theirs, MOST_PARTS);
}

const char *brief_names(struct arena *arena, const char *const *names, int count)
{
    struct fold_name *list = NEW(arena, struct fold_name, count);
    for (int i = 0; i < count; i++)
        list[i] = (struct fold_name){names[i], ""};
    struct folds folds = fold_names(arena, list, count, FOLD_NUMBERS | FOLD_WORDS);
    struct text text = {.arena = arena};
    for (int i = 0; i < MIN(folds.count, MOST_PATTERNS_SHOWN); i++) {
        text_printf(&text, "%s%.200s", i ? ", " : "", folds.at[i].pattern);
        count -= folds.at[i].members.count;
    }
    if (count)
        text_printf(&text, " and %d more", count);
    return text_string(&text);
}
