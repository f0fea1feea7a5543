#include "shardplan/plan/state.h"

#include "shardplan/analysis/flow.h"
#include "shardplan/analysis/state.h"

static bool share_pin(struct setup *setup, const struct value *state, const struct value *weight,
                      struct diag *diag)
{
    const struct pin *pin = setup->pins.values[state->id], **other = &setup->pins.values[weight->id];
    if (!pin)
        return true;
    if (!*other || (!pin->open && pin_allows(*other, pin->spec)))
        *other = pin;
    bool agree = (*other)->open ? (*other)->spec == pin->spec && (*other)->open == pin->open
                                : pin_allows(pin, (*other)->spec);
    return agree ||
           diag_fail(
               diag, STATUS_NO_PLAN, pin->place,
               "'%s' is pinned to %s and its weight '%s' to %s, but under --target %s they share a spec",
               state->name, pin->text, weight->name, (*other)->text, setup->target->name) ||
           diag_hint(diag, "pin only the weight");
}

bool place_state(struct arena *arena, struct setup *setup, struct diag *diag)
{
    const struct region *entry = setup->graph->entry;
    int zero = setup->options->zero;
    if (!setup->target->state_like_weight)
        return true;
    if (zero == 1 || zero == 2)
        return diag_error(
                   diag, (struct place){.file = "--zero"},
                   "under --target %s, optimizer state and gradients are split only as their weight is",
                   setup->target->name) ||
               diag_hint(diag, "use --zero 3, or let the memory budget decide");
    setup->placed_like = state_weights(arena, setup->graph, setup->roles);
    for (int i = 0; i < entry->parameter_count; i++)
        if (setup->placed_like[i] &&
            !share_pin(setup, region_parameter(entry, i), setup->placed_like[i], diag))
            return false;
    return true;
}

const struct value *placed_like(const struct setup *setup, const struct value *value)
{
    return setup->placed_like && is_input(value) ? setup->placed_like[value->instr->id] : NULL;
}
