/* Gives each path the shortest ending that only its kind has, and joins endings that differ in one word. */
#include "shardplan/report/patterns.h"

#include <ctype.h>
#include <string.h>

#include "shardplan/base/map.h"
#include "shardplan/base/text.h"

/* Of a longer path, only the end counts. */
enum { MOST_WORDS = 32 };

/* Stands before the first word, so that a whole path is told from the end of a longer one. */
static const char START[] = "^";
static const char MIXED[] = "";

struct words {
    const char **at;
    int count, capacity;
};

struct pattern {
    struct words words; /* each may be several, joined by | */
    const char *kind;
    struct fold fold;
};

struct patterns {
    struct pattern **at;
    int count, capacity;
};

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte & 0x80;
}

static struct words last_words(struct words words, int count)
{
    return (struct words){words.at + words.count - count, count, 0};
}

static struct words words_of(struct arena *arena, const char *path, bool any_number)
{
    struct words words = {0};
    PUSH(arena, words, START);
    while (*path) {
        struct text word = {.arena = arena};
        for (; is_word_byte(*path); path++)
            if (!any_number || !isdigit((unsigned char)*path))
                text_append(&word, path, 1);
            else if (!isdigit((unsigned char)path[1]))
                text_put(&word, "\\d+");
        if (word.length)
            PUSH(arena, words, text_string(&word));
        else
            path++;
    }
    return last_words(words, MIN(words.count, MOST_WORDS));
}

/* With word number `left_out` as a gap; -1 for none. */
static const char *key_of(struct arena *arena, struct words words, int left_out)
{
    struct text key = {.arena = arena};
    for (int i = 0; i < words.count; i++) {
        text_put(&key, "/");
        text_put(&key, i == left_out ? "" : words.at[i]);
    }
    return text_string(&key);
}

static void note_endings(struct map *kinds, struct words words, const char *kind)
{
    for (int length = 1; length <= words.count; length++) {
        const char *key = key_of(kinds->arena, last_words(words, length), -1), *known = map_find(kinds, key);
        map_put(kinds, key, (void *)(known && strcmp(known, kind) != 0 ? MIXED : kind));
    }
}

/* No words if every ending is shared with another kind. */
static struct words shortest_ending(const struct map *kinds, struct words words)
{
    for (int length = 1; length <= words.count; length++)
        if (map_find(kinds, key_of(kinds->arena, last_words(words, length), -1)) != MIXED)
            return last_words(words, length);
    return (struct words){0};
}

/* Joins the patterns of a kind that agree but for one word, counted from the end from 1; 0 for equal ones. */
static struct patterns join_patterns(struct arena *arena, struct patterns patterns, int from_end)
{
    struct patterns joined = {0};
    struct map by_rest = {.arena = arena};
    EACH (each, patterns) {
        struct pattern *pattern = *each;
        int word = from_end ? pattern->words.count - from_end : -1;
        word = word >= 0 && pattern->words.at[word] != START ? word : -1;
        const char *key = arena_printf(arena, "%s %s", pattern->kind, key_of(arena, pattern->words, word));
        struct pattern *first = map_find(&by_rest, key);
        if (!first) {
            map_put(&by_rest, key, pattern);
            PUSH(arena, joined, pattern);
            continue;
        }
        if (word >= 0)
            first->words.at[word] =
                arena_printf(arena, "%s|%s", first->words.at[word], pattern->words.at[word]);
        EACH (member, pattern->fold.members)
            PUSH(arena, first->fold.members, *member);
    }
    return joined;
}

/* It suits a search, a match at the start and a match of the whole alike. */
static const char *expression_of(struct arena *arena, struct words words)
{
    struct text text = {.arena = arena};
    bool is_whole = words.at[0] == START;
    text_put(&text, is_whole ? "^\\W*" : ".*\\b");
    for (int i = is_whole; i < words.count; i++)
        text_printf(&text, strchr(words.at[i], '|') ? "%s(%s)" : "%s%s", i > is_whole ? "\\W+" : "",
                    words.at[i]);
    text_put(&text, "\\W*$");
    return text_string(&text);
}

struct folds path_patterns(struct arena *arena, const struct fold_name *names, int count)
{
    struct words *general = NEW(arena, struct words, count), *exact = NEW(arena, struct words, count);
    struct map general_kinds = {.arena = arena}, exact_kinds = {.arena = arena},
               first_kinds = {.arena = arena};
    for (int i = 0; i < count; i++) {
        struct words words = words_of(arena, names[i].name, false);
        const char *key = key_of(arena, words, -1), *earlier = map_find(&first_kinds, key);
        if (earlier && strcmp(earlier, names[i].kind) != 0)
            continue;
        map_put(&first_kinds, key, (void *)names[i].kind);
        note_endings(&exact_kinds, exact[i] = words, names[i].kind);
        note_endings(&general_kinds, general[i] = words_of(arena, names[i].name, true), names[i].kind);
    }
    struct patterns patterns = {0};
    for (int i = 0; i < count; i++) {
        struct pattern pattern = {shortest_ending(&general_kinds, general[i]), names[i].kind, {0}};
        if (!pattern.words.count)
            pattern.words = shortest_ending(&exact_kinds, exact[i]);
        PUSH(arena, pattern.fold.members, i);
        if (pattern.words.count)
            PUSH(arena, patterns, COPY(arena, struct pattern, &pattern, 1));
    }
    for (int from_end = 0; from_end <= MOST_WORDS; from_end++)
        patterns = join_patterns(arena, patterns, from_end);
    struct folds folds = {NEW(arena, struct fold, patterns.count), 0};
    EACH (pattern, patterns) {
        (*pattern)->fold.pattern = expression_of(arena, (*pattern)->words);
        folds.at[folds.count++] = (*pattern)->fold;
    }
    return folds;
}
