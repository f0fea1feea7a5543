/* What is asked of a model: the step to build, and perhaps a layout for it. */
#ifndef SHARDPLAN_MODEL_OPTIONS_H
#define SHARDPLAN_MODEL_OPTIONS_H

#include "shardplan/base/diag.h"

enum task { TASK_TRAIN, TASK_PREFILL, TASK_DECODE, TASK_COUNT };
enum attention { ATTENTION_FLASH, ATTENTION_PLAIN, ATTENTION_COUNT };
enum precision { PRECISION_BF16, PRECISION_F32, PRECISION_COUNT };

/* In the order of a layout's mesh, major first. */
enum degree { DEGREE_PP, DEGREE_DP, DEGREE_FSDP, DEGREE_EP, DEGREE_CP, DEGREE_TP, DEGREE_COUNT };

extern const char *const task_names[TASK_COUNT], *const attention_names[ATTENTION_COUNT],
                                                     *const precision_names[PRECISION_COUNT],
                                                         *const degree_names[DEGREE_COUNT];

/* Each degree is at least 1, and `ep` divides `dp`. All zeros: no layout. */
struct model_layout {
    int degree[DEGREE_COUNT];
};

struct model_options {
    int sequence, batch; /* 0 for a program */
    enum task task;
    enum attention attention;
    enum precision precision;
    struct model_layout layout;
    bool no_sequence_parallel;
    /* The vocabulary is padded, and key-value heads are repeated, to divide by this. 0 is as 1. */
    int pad_for;
};

bool layout_is_given(struct model_layout layout);
int layout_devices(struct model_layout layout);
/* The size of a degree's axis in the mesh, where `dp` is what `ep` leaves of it. */
int layout_axis_size(struct model_layout layout, enum degree degree);
/* "fsdp=8,tp=4" */
const char *degrees_text(struct arena *arena, struct model_layout layout);
bool layout_parse(const char *text, struct place place, struct model_layout *layout, struct diag *diag);

#endif
