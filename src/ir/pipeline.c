#include "shardplan/ir/pipeline.h"

const char *const pipeline_schedule_names[SCHEDULE_COUNT] = {[SCHEDULE_1F1B] = "1f1b",
                                                             [SCHEDULE_GPIPE] = "gpipe",
                                                             [SCHEDULE_INTERLEAVED] = "interleaved",
                                                             [SCHEDULE_ZERO_BUBBLE] = "zero-bubble"};

const char *const stage_pass_names[STAGE_PASS_COUNT] = {[STAGE_PREPARE] = "prepare",
                                                        [STAGE_FORWARD] = "forward",
                                                        [STAGE_BACKWARD] = "backward",
                                                        [STAGE_WEIGHTS] = "weights",
                                                        [STAGE_UPDATE] = "update"};

bool pass_repeats(enum stage_pass pass)
{
    return pass != STAGE_PREPARE && pass != STAGE_UPDATE;
}
