/* The rows of the option table that are a model's. A plan of a program stores none of them. */
#ifndef SHARDPLAN_READ_MODEL_OPTIONS_H
#define SHARDPLAN_READ_MODEL_OPTIONS_H

#include "shardplan/read/options.h"

bool parse_sequence(const struct option_input *in);
bool parse_batch(const struct option_input *in);
bool parse_task(const struct option_input *in);
bool parse_attention(const struct option_input *in);
bool parse_precision(const struct option_input *in);
bool parse_layout(const struct option_input *in);

void print_sequence(struct option_texts *texts, const struct options *options, const struct mesh *mesh);
void print_batch(struct option_texts *texts, const struct options *options, const struct mesh *mesh);
void print_task(struct option_texts *texts, const struct options *options, const struct mesh *mesh);
void print_attention(struct option_texts *texts, const struct options *options, const struct mesh *mesh);
void print_precision(struct option_texts *texts, const struct options *options, const struct mesh *mesh);
void print_layout(struct option_texts *texts, const struct options *options, const struct mesh *mesh);

#endif
