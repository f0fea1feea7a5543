#include "shardplan/read/model_options.h"

#include "shardplan/base/choice.h"

enum { MOST_TOKENS = 1 << 26 };

static bool parse_size(const struct option_input *in, int *size)
{
    int64_t count;
    if (!count_parse(in->text, 1, MOST_TOKENS, in->place, &count, in->diag))
        return false;
    *size = (int)count;
    return true;
}

static void print_word(struct option_texts *texts, const struct options *options, const char *word)
{
    if (options->model.sequence)
        PUSH(texts->arena, *texts, word);
}

bool parse_sequence(const struct option_input *in)
{
    return parse_size(in, &in->options->model.sequence);
}

void print_sequence(struct option_texts *texts, const struct options *options, const struct mesh *mesh)
{
    (void)mesh;
    print_word(texts, options, arena_printf(texts->arena, "%d", options->model.sequence));
}

bool parse_batch(const struct option_input *in)
{
    return parse_size(in, &in->options->model.batch);
}

void print_batch(struct option_texts *texts, const struct options *options, const struct mesh *mesh)
{
    (void)mesh;
    print_word(texts, options, arena_printf(texts->arena, "%d", options->model.batch));
}

bool parse_task(const struct option_input *in)
{
    int found = choice_parse("task", in->text, task_names, TASK_COUNT, in->place, in->diag);
    in->options->model.task = (enum task)MAX(found, 0);
    return found >= 0;
}

void print_task(struct option_texts *texts, const struct options *options, const struct mesh *mesh)
{
    (void)mesh;
    print_word(texts, options, task_names[options->model.task]);
}

bool parse_attention(const struct option_input *in)
{
    int found = choice_parse("attention", in->text, attention_names, ATTENTION_COUNT, in->place, in->diag);
    in->options->model.attention = (enum attention)MAX(found, 0);
    return found >= 0;
}

void print_attention(struct option_texts *texts, const struct options *options, const struct mesh *mesh)
{
    (void)mesh;
    print_word(texts, options, attention_names[options->model.attention]);
}

bool parse_precision(const struct option_input *in)
{
    int found = choice_parse("precision", in->text, precision_names, PRECISION_COUNT, in->place, in->diag);
    in->options->model.precision = (enum precision)MAX(found, 0);
    return found >= 0;
}

void print_precision(struct option_texts *texts, const struct options *options, const struct mesh *mesh)
{
    (void)mesh;
    print_word(texts, options, precision_names[options->model.precision]);
}

bool parse_layout(const struct option_input *in)
{
    return layout_parse(in->text, in->place, &in->options->model.layout, in->diag);
}

void print_layout(struct option_texts *texts, const struct options *options, const struct mesh *mesh)
{
    (void)mesh;
    if (layout_is_given(options->model.layout))
        print_word(texts, options, degrees_text(texts->arena, options->model.layout));
}
