/* The arithmetic of sliding windows, as XLA's partitioner does it. */
#include "shardplan/ops/window.h"

/* Beyond this many steps, taps are estimated. */
static const double MAX_TAP_STEPS = 1 << 16;

static int64_t entry(const struct instr *instr, enum attr_key key, int dimension, int64_t absent)
{
    struct ints values = attr_ints(instr, key);
    return dimension < values.count ? values.at[dimension] : absent;
}

struct window window_of(const struct instr *instr, int dimension, int64_t input, int64_t output)
{
    return (struct window){
        .input = input,
        .output = output,
        .size = entry(instr, ATTR_WINDOW_SIZE, dimension, 1),
        .stride = entry(instr, ATTR_WINDOW_STRIDE, dimension, 1),
        .low = entry(instr, ATTR_PAD_LOW, dimension, 0),
        .holes = entry(instr, ATTR_LHS_DILATE, dimension, 1),
        .spread = entry(instr, ATTR_RHS_DILATE, dimension, 1),
    };
}

bool window_is_trivial(const struct window *window)
{
    return window->size == 1 && window->stride == 1 && window->low == 0 && window->holes == 1 &&
           window->spread == 1 && window->input == window->output;
}

/* How many of the `count` places first, first + step... hold an input element. */
static int64_t places_on_data(const struct window *window, int64_t first, int64_t step, int64_t count)
{
    int64_t last_place = (window->input - 1) * window->holes;
    if (first > last_place)
        return 0;
    int64_t from = first >= 0 ? 0 : (step - 1 - first) / step;
    int64_t to = MIN(count - 1, (last_place - first) / step);
    int64_t found = 0;
    /* Whether a place is a hole repeats with a period of `holes`. */
    for (int64_t i = from; i <= to && i < from + window->holes; i++)
        if ((first + i * step) % window->holes == 0)
            found += (to - i) / window->holes + 1;
    return found;
}

double window_taps(const struct window *window)
{
    bool by_tap = window->size < window->output;
    int64_t outer = by_tap ? window->size : window->output, inner = by_tap ? window->output : window->size;
    int64_t outer_step = by_tap ? window->spread : window->stride;
    int64_t inner_step = by_tap ? window->stride : window->spread;
    if ((double)outer * (double)window->holes > MAX_TAP_STEPS)
        return (double)outer * (double)inner / (double)window->holes;
    double taps = 0;
    for (int64_t i = 0; i < outer; i++)
        taps += (double)places_on_data(window, i * outer_step - window->low, inner_step, inner);
    return taps;
}

bool window_split(const struct window *window, int tiles, struct window_shard *shard)
{
    int64_t own = window->input / tiles, outputs = window->output / tiles;
    if (window->input % tiles != 0 || window->output % tiles != 0 || window->low < 0 ||
        outputs * window->stride != own * window->holes)
        return false;
    int64_t reach = (outputs - 1) * window->stride + (window->size - 1) * window->spread + 1;
    shard->local = *window;
    shard->local.output = outputs;
    shard->local.low = window->low % window->holes;
    shard->local.input = (reach - shard->local.low + window->holes - 1) / window->holes;
    shard->left = window->low / window->holes;
    shard->right = MAX(0, shard->local.input - shard->left - own);
    return shard->left <= own && shard->right <= own;
}

/* A rolled tile is the end of one tile and the start of the next, however far away those are. */
static bool roll_split(const struct shift *shift, int tiles, struct halos *halos)
{
    int64_t own = shift->input / tiles, distance = shift->start / own, rest = shift->start % own;
    *halos = (struct halos){distance == 0 ? 0 : own - rest, distance + 1 == tiles ? 0 : rest};
    return shift->input % tiles == 0;
}

/* What a tile lacks changes evenly from one to the next, and every device sends the most that any lacks. */
bool shift_split(const struct shift *shift, int tiles, struct halos *halos)
{
    if (shift->wraps)
        return roll_split(shift, tiles, halos);
    int64_t own = (shift->input + tiles - 1) / tiles, outputs = (shift->output + tiles - 1) / tiles;
    int64_t drift = outputs * shift->stride - own, reach = shift->start + (outputs - 1) * shift->stride + 1;
    halos->left = MAX(0, -shift->start - MIN(drift, drift * (tiles - 1)));
    halos->right = MAX(0, reach - own + MAX(0, drift * (tiles - 2)));
    return MAX(halos->left, halos->right) <= MIN(own, reach - shift->start);
}

bool window_is_reversed(const struct instr *instr)
{
    return ints_find(attr_ints(instr, ATTR_RHS_REVERSAL), 1) >= 0;
}
