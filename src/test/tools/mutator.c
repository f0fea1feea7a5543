/* libFuzzer's own mutations mostly break the syntax. These change whole words, numbers and lines, so that
 * inputs get past the parsers to the shape checks and the planner. */
#include <ctype.h>
#include <string.h>

#include "shardplan/base/random.h"
#include "shardplan/base/text.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

struct span {
    size_t start, end;
};

static int in_word(int character)
{
    return isalnum(character) || character == '_' || character == '.' || character == '-';
}

static int in_line(int character)
{
    return character != '\n';
}

/* A run of characters of one class, at or after a random place. It is empty if there is none. */
static struct span random_run(struct random *random, const uint8_t *data, size_t size, int (*belongs)(int))
{
    struct span span = {.start = (size_t)random_below(random, (int)size)};
    while (span.start < size && !belongs(data[span.start]))
        span.start++;
    for (span.end = span.start; span.end < size && belongs(data[span.end]);)
        span.end++;
    while (span.start && belongs(data[span.start - 1]))
        span.start--;
    return span;
}

static bool is_at(const uint8_t *data, size_t size, size_t at, struct span span, int (*belongs)(int))
{
    size_t end = at + span.end - span.start;
    return end > at && end <= size && memcmp(data + at, data + span.start, end - at) == 0 &&
           (!at || !belongs(data[at - 1])) && (end == size || !belongs(data[end]));
}

/* Changing a size everywhere keeps the shapes in agreement. */
static void mutate(struct text *out, struct random *random, const uint8_t *data, size_t size)
{
    static const char *const numbers[] = {"0",
                                          "1",
                                          "1",
                                          "2",
                                          "3",
                                          "4",
                                          "5",
                                          "7",
                                          "8",
                                          "64",
                                          "-1",
                                          "1000000007",
                                          "2147483648",
                                          "1125899906842624",
                                          "9223372036854775807"};
    int (*const classes[])(int) = {isdigit, isdigit, in_word, in_line};
    int (*belongs)(int) = classes[random_below(random, COUNT(classes))];
    struct span old = random_run(random, data, size, belongs),
                other = random_run(random, data, size, belongs);
    const char *fresh =
        belongs == isdigit ? numbers[random_below(random, COUNT(numbers))]
        : random_below(random, 5)
            ? arena_strndup(out->arena, (const char *)data + other.start, other.end - other.start)
            : "";
    bool everywhere = random_below(random, 2);
    for (size_t at = 0; at < size;) {
        if ((everywhere || at == old.start) && is_at(data, size, at, old, belongs)) {
            text_put(out, fresh);
            at += old.end - old.start;
        } else {
            text_append(out, (const char *)data + at++, 1);
        }
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    struct random random = {seed};
    if (!size || random_below(&random, 4) == 0)
        return LLVMFuzzerMutate(data, size, max_size);
    struct text out = {.arena = arena_new()};
    mutate(&out, &random, data, size);
    size = MIN(out.length, max_size);
    memcpy(data, text_string(&out), size);
    arena_free(out.arena);
    return size;
}
