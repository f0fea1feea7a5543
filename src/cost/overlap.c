/* Collectives take their turns in the schedule's order. Each runs beside the nearest compute that no other
 * has taken and that does not wait for it, and what is left of it is exposed. */
#include "shardplan/cost/overlap.h"

#include <math.h>

#include "shardplan/analysis/flow.h"
#include "shardplan/cost/price.h"
#include "shardplan/plan/hiding.h"

/* Frameworks fetch about a layer ahead, and a layer's backward pass has about this many products. */
enum { PRODUCTS_A_LAYER = 16 };

struct overlapper {
    const struct plan *plan;
    const struct evaluation *evaluation;
    const enum hiding *hides;
    struct overlap_entry *overlaps;
    int64_t *memory, limit;
    double *room;     /* by time: the seconds of collectives that can still run beside it */
    bool *has_yields; /* by region id */
};

/* The times that one collective may reach, on one side of its own. */
struct stretch {
    int time, direction;
    int free_until;              /* beyond this time, only what is not part of the update can run beside it */
    int64_t bytes;               /* in flight */
    int held_until;              /* before this time, those bytes are a live buffer anyway */
    double share;                /* of the collective that may hide */
    int products;                /* the most that it passes */
    const struct instr *partner; /* the only op that it can run beside, or NULL for any but its own */
    double paid;                 /* the share of it that this micro-batch pays */
};

static const struct instr *instr_at(const struct overlapper *overlapper, int time)
{
    return overlapper->evaluation->schedule.entries[time].instr;
}

static bool is_update(const struct plan *plan, const struct instr *instr)
{
    return instr->result_count > 0 && plan->setup->roles[value_origin(instr->results)->id] == ROLE_UPDATE;
}

/* Past either end of a loop's body lies the other end, in the trip before or after. -1 where it can go no
 * further. */
static int next_time(const struct overlapper *overlapper, const struct region *region, int time,
                     int direction, bool *wrapped)
{
    const int *starts = overlapper->evaluation->schedule.starts;
    int first = starts[region->instrs.at[0]->id], last = starts[region_return(region)->id];
    time += direction;
    if (time < first || time > last) {
        bool repeats = region->owner && region->owner->op == OP_WHILE && !overlapper->has_yields[region->id];
        if (!repeats || *wrapped)
            return -1;
        *wrapped = true;
        time = direction > 0 ? first : last;
    }
    const struct instr *instr = instr_at(overlapper, time);
    return instr->region != region || instr->region_count > 0 || instr->op == OP_YIELD ? -1 : time;
}

/* The share of a body's runs that have another trip on a given side. */
static double share_with_neighbour(const struct plan *plan, const struct region *body)
{
    const int64_t *trips = plan->setup->trips;
    const struct region *origin = plan->region_origin[body->id];
    return trips[origin->id] > 0 ? 1 - (double)trips[region_parent(origin)->id] / (double)trips[origin->id]
                                 : 0;
}

static int64_t bytes_in_flight(struct stretch stretch, int time, bool wrapped)
{
    return wrapped || time < stretch.time || time >= stretch.held_until ? stretch.bytes : 0;
}

/* Returns the seconds that hide, on average over the trips, and how many steps from its own time it reaches.
 */
static double take_room(struct overlapper *overlapper, struct stretch stretch, double seconds, int *reach)
{
    const struct region *region = instr_at(overlapper, stretch.time)->region;
    double left = seconds * stretch.share, hidden = 0;
    bool wrapped = false;
    for (int time = stretch.time, steps = 1, products = 0; left > 0 && products < stretch.products; steps++) {
        time = next_time(overlapper, region, time, stretch.direction, &wrapped);
        if (time < 0 || time == stretch.time ||
            overlapper->memory[time] + bytes_in_flight(stretch, time, wrapped) > overlapper->limit)
            break;
        const struct schedule_entry *entry = &overlapper->evaluation->schedule.entries[time];
        products += !entry->step && overlapper->evaluation->instrs[entry->instr->id].flops > 0;
        bool waits = stretch.direction > 0 && (wrapped || time >= stretch.free_until) &&
                     is_update(overlapper->plan, entry->instr);
        waits |= stretch.partner ? entry->instr != stretch.partner
                                 : entry->instr == instr_at(overlapper, stretch.time);
        double taken = waits ? 0 : fmin(left, overlapper->room[time]);
        overlapper->room[time] -= taken;
        left -= taken;
        double gained =
            stretch.paid * (wrapped ? taken * share_with_neighbour(overlapper->plan, region) : taken);
        hidden += gained;
        overlapper->overlaps[time].covered_seconds += gained;
        overlapper->overlaps[time].covered = taken > 0 ? stretch.time : overlapper->overlaps[time].covered;
        *reach = taken > 0 ? steps : *reach;
    }
    return hidden;
}

static void hold_in_flight(struct overlapper *overlapper, struct stretch stretch, int reach)
{
    struct overlap_entry *own = &overlapper->overlaps[stretch.time];
    const struct region *region = instr_at(overlapper, stretch.time)->region;
    bool wrapped = false;
    for (int time = stretch.time; reach > 0; reach--) {
        time = next_time(overlapper, region, time, stretch.direction, &wrapped);
        overlapper->memory[time] += bytes_in_flight(stretch, time, wrapped);
        overlapper->overlaps[time].bytes_in_flight += bytes_in_flight(stretch, time, wrapped);
        if (!wrapped)
            *(stretch.direction < 0 ? &own->issued : &own->awaited) = time;
    }
}

static double hide_within(struct overlapper *overlapper, struct stretch stretch, double seconds)
{
    int reach = 0;
    double hidden = take_room(overlapper, stretch, seconds, &reach);
    hold_in_flight(overlapper, stretch, reach);
    return hidden;
}

static struct stretch late_stretch(const struct overlapper *overlapper, int time)
{
    const struct evaluation *evaluation = overlapper->evaluation;
    struct schedule_entry entry = evaluation->schedule.entries[time];
    const struct value *result = entry.instr->results, *owner = evaluation->liveness.owner[result->id];
    bool is_in_place = entry.step->collective == COLLECTIVE_ALL_REDUCE && owner;
    return (struct stretch){
        .time = time,
        .direction = 1,
        .free_until = result->uses.count ? evaluation->schedule.starts[result->uses.at[0].instr->id] : time,
        .bytes = entry.step->payload,
        .held_until = is_in_place ? evaluation->liveness.lifetime[owner->id].end : time,
        .share = 1,
        .products = PRODUCTS_A_LAYER};
}

/* The product that reads a value, directly or through ops that can work on it piece by piece; or NULL. */
static const struct instr *product_reading(const struct value *value)
{
    while (value->uses.count > 0) {
        const struct instr *user = value->uses.at[0].instr;
        if (instr_has(user, TRAIT_MULTIPLIES))
            return user;
        if (user->result_count != 1 || !(user->op == OP_RESHARD || user->op == OP_TRANSPOSE ||
                                         instr_is_view(user) || instr_has(user, TRAIT_ELEMENTWISE)))
            break;
        value = user->results;
    }
    return NULL;
}

/* An op's own collective goes in pieces with that op if it is a product, and a reshard with the product that
 * reads it. The first piece of n cannot hide. */
static struct stretch stretch_in_pieces(const struct overlapper *overlapper, int time)
{
    struct schedule_entry entry = overlapper->evaluation->schedule.entries[time];
    bool is_own = entry.instr->op != OP_RESHARD;
    const struct instr *partner = !is_own ? product_reading(entry.instr->results)
                                  : instr_has(entry.instr, TRAIT_MULTIPLIES) ? entry.instr
                                                                             : NULL;
    return (struct stretch){.time = time,
                            .direction = is_own ? -1 : 1,
                            .free_until = overlapper->evaluation->schedule.duration,
                            .share =
                                1 - 1.0 / mesh_group_size(overlapper->plan->setup->mesh, entry.step->axes),
                            .products = partner ? 1 : 0,
                            .partner = partner};
}

/* A collective that micro-batches share runs whole, beside the compute of one of them. */
static double hide(struct overlapper *overlapper, int time)
{
    const struct setup *setup = overlapper->plan->setup;
    struct schedule_entry entry = overlapper->evaluation->schedule.entries[time];
    const struct value *origin = value_origin(entry.instr->results);
    enum hiding hiding = overlapper->hides[origin->id];
    struct stretch stretch =
        hiding == HIDES_LATE ? late_stretch(overlapper, time)
        : hiding == HIDES_IN_PIECES
            ? stretch_in_pieces(overlapper, time)
            : (struct stretch){.time = time,
                               .direction = -1,
                               .bytes = value_bytes(overlapper->plan, entry.instr->results),
                               .share = 1,
                               .products = PRODUCTS_A_LAYER};
    stretch.paid = communication_share(setup, origin);
    return hide_within(overlapper, stretch, entry.step->seconds / stretch.paid);
}

void overlap_collectives(struct arena *arena, const struct plan *plan, struct evaluation *evaluation,
                         struct instr_cost *costs)
{
    const struct schedule *schedule = &evaluation->schedule;
    double kept = 1 - plan->setup->mesh->profile->overlap_slowdown;
    const enum hiding *hides = hiding_analyse(arena, plan->setup);
    if (!hides || kept <= 0)
        return;
    int64_t *memory = COPY(arena, int64_t, evaluation->memory, schedule->duration);
    int64_t budget = plan->setup->options->budget;
    struct overlapper overlapper = {plan,
                                    evaluation,
                                    hides,
                                    NEW(arena, struct overlap_entry, schedule->duration),
                                    memory,
                                    budget == NO_BUDGET ? INT64_MAX : MAX(budget, evaluation->peak_bytes),
                                    NEW(arena, double, schedule->duration),
                                    NEW(arena, bool, plan->graph->regions.count)};
    for (int time = 0; time < schedule->duration; time++) {
        struct schedule_entry entry = schedule->entries[time];
        overlapper.overlaps[time] = (struct overlap_entry){.issued = time, .awaited = time};
        overlapper.has_yields[entry.instr->region->id] |= entry.instr->op == OP_YIELD;
        /* Compute lasts longer for what runs beside it. */
        overlapper.room[time] = entry.step ? 0 : costs[entry.instr->id].compute_seconds / kept;
    }
    for (int time = 0; time < schedule->duration; time++) {
        struct schedule_entry entry = schedule->entries[time];
        if (!entry.step || entry.step->seconds <= 0 || entry.instr->result_count == 0 ||
            hides[value_origin(entry.instr->results)->id] == HIDES_NEVER)
            continue;
        overlapper.overlaps[time].hidden_seconds = hide(&overlapper, time);
        costs[entry.instr->id].saved_seconds += kept * overlapper.overlaps[time].hidden_seconds;
        costs[entry.instr->id].most_saved_seconds += kept * entry.step->seconds;
    }
    evaluation->overlaps = overlapper.overlaps;
    evaluation->memory = memory;
    for (int time = 0; time < schedule->duration; time++)
        if (memory[time] > memory[evaluation->peak_time])
            evaluation->peak_time = time;
    evaluation->peak_bytes = memory[evaluation->peak_time];
}
