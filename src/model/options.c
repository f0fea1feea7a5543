#include "shardplan/model/options.h"

#include <string.h>

#include "shardplan/base/choice.h"
#include "shardplan/base/text.h"
#include "shardplan/base/units.h"

enum { MOST_LAYOUT_DEVICES = 1 << 20 };

const char *const task_names[] = {"train", "prefill", "decode"};
const char *const attention_names[] = {"flash", "plain"};
const char *const precision_names[] = {"bf16", "f32"};
const char *const degree_names[] = {"pp", "dp", "fsdp", "ep", "cp", "tp"};

bool layout_is_given(struct model_layout layout)
{
    return layout.degree[DEGREE_DP] > 0;
}

int layout_axis_size(struct model_layout layout, enum degree degree)
{
    return layout.degree[degree] / (degree == DEGREE_DP ? layout.degree[DEGREE_EP] : 1);
}

int layout_devices(struct model_layout layout)
{
    int devices = 1;
    for (enum degree degree = 0; degree < DEGREE_COUNT; degree++)
        devices *= layout_axis_size(layout, degree);
    return devices;
}

const char *degrees_text(struct arena *arena, struct model_layout layout)
{
    static const enum degree order[] = {DEGREE_DP, DEGREE_FSDP, DEGREE_TP, DEGREE_CP, DEGREE_PP, DEGREE_EP};
    struct text text = {.arena = arena};
    for (int i = 0; i < COUNT(order); i++)
        if (layout.degree[order[i]] > 1)
            text_printf(&text, "%s%s=%d", text.length ? "," : "", degree_names[order[i]],
                        layout.degree[order[i]]);
    return text.length ? text_string(&text) : "dp=1";
}

static bool parse_degree(const char *item, struct place place, struct model_layout *layout, struct diag *diag)
{
    const char *equals = strchr(item, '=');
    if (!equals)
        return diag_error(diag, place, "'%s' is not NAME=DEGREE", item) ||
               diag_hint(diag, "write it like --layout fsdp=8,tp=4");
    const char *name = trimmed(diag->arena, item, (size_t)(equals - item));
    int degree = choice_parse("kind of parallelism", name, degree_names, DEGREE_COUNT, place, diag);
    int64_t size;
    if (degree < 0 || !count_parse(equals + 1, 1, MOST_LAYOUT_DEVICES, place, &size, diag))
        return false;
    if (layout->degree[degree])
        return diag_error(diag, place, "'%s' is given twice", name) ||
               diag_hint(diag, "give each degree once");
    layout->degree[degree] = (int)size;
    return true;
}

bool layout_parse(const char *text, struct place place, struct model_layout *layout, struct diag *diag)
{
    *layout = (struct model_layout){0};
    for (const char *at = text;; at++) {
        size_t length = strcspn(at, ",");
        if (!parse_degree(trimmed(diag->arena, at, length), place, layout, diag))
            return false;
        at += length;
        if (!*at)
            break;
    }
    double devices = 1;
    for (enum degree degree = 0; degree < DEGREE_COUNT; degree++) {
        layout->degree[degree] = MAX(layout->degree[degree], 1);
        devices *= degree == DEGREE_EP ? 1 : layout->degree[degree];
    }
    int dp = layout->degree[DEGREE_DP], ep = layout->degree[DEGREE_EP];
    if (dp % ep)
        return diag_error(diag, place, "ep=%d does not divide dp=%d", ep, dp) ||
               diag_hint(diag, "experts are spread over a part of the data-parallel devices: dp=%d,ep=%d", ep,
                         ep);
    return devices <= MOST_LAYOUT_DEVICES ||
           diag_error(diag, place, "this layout has more than %d devices", MOST_LAYOUT_DEVICES) ||
           diag_hint(diag, "its devices are dp x fsdp x cp x tp x pp");
}
