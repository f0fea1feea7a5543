/* Folds like names into patterns. A name is cut into numbers, words and what lies between. Then, a position
 * at a time, the names that agree everywhere else become one, which keeps every pattern an exact product. */
#include "shardplan/base/fold.h"

#include <stdlib.h>
#include <string.h>

#include "shardplan/base/map.h"
#include "shardplan/base/text.h"

enum { MAX_TOKENS = 48, BRIEF_LENGTH = 24, MAX_DIGITS = 9 };

struct token {
    const char *text;
    int length;
    unsigned style; /* that may fold it; 0 for punctuation and for what is folded already */
};

struct item {
    struct token *tokens;
    int count;
    uint64_t hash; /* of its kind, plus one term for each token */
    struct fold fold;
    VEC(struct token) gathered; /* the tokens at the position being folded */
};

struct items {
    struct item **at;
    int count;
};

static unsigned style_of(char c)
{
    if (c >= '0' && c <= '9')
        return FOLD_NUMBERS;
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c & 0x80 ? FOLD_WORDS : 0;
}

static uint64_t token_hash(const struct item *item, int position)
{
    return hash_bytes((uint64_t)position, item->tokens[position].text, (size_t)item->tokens[position].length);
}

static struct item *item_new(struct arena *arena, struct fold_name name, int position)
{
    struct token tokens[MAX_TOKENS];
    struct item *item = NEW(arena, struct item, 1);
    for (const char *at = name.name; *at; item->count++) {
        struct token *token = &tokens[item->count];
        *token = (struct token){at, 0, item->count == MAX_TOKENS - 1 ? 0 : style_of(*at)};
        while (*at && (item->count == MAX_TOKENS - 1 || style_of(*at) == token->style))
            at++;
        token->length = (int)(at - token->text);
    }
    item->tokens = COPY(arena, struct token, tokens, item->count);
    item->hash = hash_bytes(MAX_TOKENS, name.kind, strlen(name.kind));
    for (int i = 0; i < item->count; i++)
        item->hash += token_hash(item, i);
    PUSH(arena, item->fold.members, position);
    return item;
}

static int by_token(const void *left, const void *right)
{
    const struct token *a = left, *b = right;
    if (a->style == FOLD_NUMBERS && a->length != b->length)
        return a->length - b->length;
    int order = memcmp(a->text, b->text, (size_t)MIN(a->length, b->length));
    return order ? order : a->length - b->length;
}

/* Negative for a token that a range would not spell the same. */
static long number_of(const struct token *token)
{
    bool is_plain = token->style == FOLD_NUMBERS && token->length <= MAX_DIGITS &&
                    (*token->text != '0' || token->length == 1);
    return is_plain ? strtol(token->text, NULL, 10) : -2;
}

static struct token list_token(struct arena *arena, struct token *tokens, int count, unsigned style)
{
    qsort(tokens, (size_t)count, sizeof *tokens, by_token);
    struct text list = {.arena = arena};
    for (int first = 0, last; first < count; first = last + 1) {
        for (last = first; last + 1 < count && number_of(&tokens[last + 1]) == number_of(&tokens[last]) + 1;)
            last++;
        last = last - first < 2 ? first : last;
        bool is_nested = last > first && last - first + 1 < count;
        text_printf(&list, "%s%s%.*s", first ? "," : "", is_nested ? "{" : "", tokens[first].length,
                    tokens[first].text);
        if (last > first)
            text_printf(&list, "..%.*s%s", tokens[last].length, tokens[last].text, is_nested ? "}" : "");
    }
    const char *text = arena_printf(arena, "{%s}", text_string(&list));
    text = style & FOLD_BRIEFLY && list.length > BRIEF_LENGTH ? "*" : text;
    return (struct token){text, (int)strlen(text), 0};
}

/* Keeps the first of the items that agree but for this position; -1 for none. */
static void merge(struct arena *arena, struct items *items, int position, unsigned wanted)
{
    struct map firsts = {.arena = arena};
    int kept = 0;
    for (int i = 0; i < items->count; i++) {
        struct item *item = items->at[i], *first = item;
        if (position < 0 || (position < item->count && item->tokens[position].style == wanted)) {
            uint64_t rest = item->hash - (position < 0 ? 0 : token_hash(item, position));
            void **slot = map_slot(&firsts, &rest, sizeof rest);
            first = *slot = *slot ? *slot : item;
            if (position >= 0)
                PUSH(arena, first->gathered, item->tokens[position]);
        }
        if (first == item) {
            items->at[kept++] = item;
            continue;
        }
        EACH (member, item->fold.members)
            PUSH(arena, first->fold.members, *member);
    }
    items->count = kept;
}

static void fold_position(struct arena *arena, struct items *items, int position, unsigned wanted,
                          unsigned style)
{
    merge(arena, items, position, wanted);
    EACH (each, *items) {
        struct item *item = *each;
        if (item->gathered.count > 1) {
            item->hash -= token_hash(item, position);
            item->tokens[position] = list_token(arena, item->gathered.at, item->gathered.count, style);
            item->hash += token_hash(item, position);
        }
        item->gathered.count = 0;
    }
}

static int by_number(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

struct folds fold_names(struct arena *arena, const struct fold_name *names, int count, unsigned style)
{
    struct items items = {NEW(arena, struct item *, count), count};
    for (int i = 0; i < count; i++)
        items.at[i] = item_new(arena, names[i], i);
    merge(arena, &items, -1, 0);
    for (unsigned wanted = FOLD_NUMBERS; wanted <= FOLD_WORDS; wanted <<= 1)
        for (int position = MAX_TOKENS - 1; style & wanted && position >= 0; position--)
            fold_position(arena, &items, position, wanted, style);
    if (style & FOLD_BRIEFLY)
        merge(arena, &items, -1, 0);
    struct folds folds = {NEW(arena, struct fold, items.count), items.count};
    for (int i = 0; i < items.count; i++) {
        struct item *item = items.at[i];
        struct text pattern = {.arena = arena};
        for (int t = 0; t < item->count; t++)
            text_append(&pattern, item->tokens[t].text, (size_t)item->tokens[t].length);
        qsort(item->fold.members.at, (size_t)item->fold.members.count, sizeof(int), by_number);
        folds.at[i] = item->fold;
        folds.at[i].pattern = text_string(&pattern);
    }
    return folds;
}
