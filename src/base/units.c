/* Parses and prints quantities from one table of units. */
#include "shardplan/base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_QUANTITY = 63, MOST_UNITS = 16 };

/* Bytes must fit in 64 bits with room to spare; nothing real comes near either figure. */
static const double MOST_BYTES = 0x1p62, MOST_OTHERWISE = 1e30;

struct unit {
    const char *name;
    double scale;
};

static const struct {
    const char *what, *example;
    int printed; /* the first so many units, in rising order, are the ones that are printed */
    struct unit units[MOST_UNITS];
} kinds[] = {
    // clang-format off
    [QUANTITY_NUMBER] = {"a number", "2, 0.5 or 1e3", 1, {{"", 1}}},
    [QUANTITY_BYTES] = {"a size", "80 GiB, 512 MB or a number of bytes", 6,
        {{"B", 1}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}, {"PiB", 0x1p50},
         {"kB", 1e3}, {"MB", 1e6}, {"GB", 1e9}, {"TB", 1e12}, {"PB", 1e15}, {"bytes", 1},
         {"Ki", 0x1p10}, {"Mi", 0x1p20}, {"Gi", 0x1p30}, {"Ti", 0x1p40}}},
    [QUANTITY_SECONDS] = {"a time", "5 us, 2 ms or a number of seconds", 4,
        {{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"\u00b5s", 1e-6}, {"\u03bcs", 1e-6},
         {"usec", 1e-6}, {"sec", 1}, {"seconds", 1}, {"m", 60}, {"min", 60}, {"h", 3600}}},
    [QUANTITY_BANDWIDTH] = {"a bandwidth", "25 GB/s, 200 Gbit/s or a number of bytes a second", 5,
        {{"B/s", 1}, {"kB/s", 1e3}, {"MB/s", 1e6}, {"GB/s", 1e9}, {"TB/s", 1e12}, {"KiB/s", 0x1p10},
         {"MiB/s", 0x1p20}, {"GiB/s", 0x1p30}, {"TiB/s", 0x1p40}, {"Mbit/s", 1e6 / 8}, {"Gbit/s", 1e9 / 8},
         {"Tbit/s", 1e12 / 8}}},
    [QUANTITY_FLOPS] = {"a rate of arithmetic", "312 TFLOP/s or a number of FLOP/s", 7,
        {{"FLOP/s", 1}, {"kFLOP/s", 1e3}, {"MFLOP/s", 1e6}, {"GFLOP/s", 1e9}, {"TFLOP/s", 1e12},
         {"PFLOP/s", 1e15}, {"EFLOP/s", 1e18}, {"FLOPS", 1}, {"MFLOPS", 1e6}, {"GFLOPS", 1e9},
         {"TFLOPS", 1e12}, {"PFLOPS", 1e15}, {"GFLOPS/s", 1e9}, {"TFLOPS/s", 1e12}, {"PFLOPS/s", 1e15}}},
    [QUANTITY_FRACTION] = {"a fraction", "0.1% or 0.001", 1, {{"%", 0.01}}},
    // clang-format on
};

/* Without blanks (no-break ones too) around the number or the unit, and without the _ of 1_000. */
static bool squeeze(const char *text, char *squeezed)
{
    size_t length = 0;
    for (bool after_blank = false; *text && length < LONGEST_QUANTITY; text++) {
        bool no_break = strncmp(text, "\u00a0", 2) == 0;
        bool blank = no_break || strchr(" \t\r\n", *text);
        text += no_break;
        if (after_blank && length && strchr("0123456789.", *text))
            return false;
        if (!blank && *text != '_')
            squeezed[length++] = *text;
        after_blank = blank;
    }
    squeezed[length] = '\0';
    return !*text;
}

/* Returns the unit that follows a decimal number, or NULL. */
static const char *split_number(const char *text, double *number)
{
    char *end;
    *number = strtod(text, &end);
    return end > text && strspn(text, "0123456789.eE+-") >= (size_t)(end - text) ? end : NULL;
}

/* 0 for no such unit. */
static double unit_scale(enum quantity kind, const char *name)
{
    char with_slash[LONGEST_QUANTITY + 1];
    size_t length = strlen(name);
    if (kind == QUANTITY_BANDWIDTH && length > 2 && strcasecmp(name + length - 2, "ps") == 0) {
        snprintf(with_slash, sizeof with_slash, "%.*s/s", (int)length - 2, name);
        name = with_slash;
    }
    for (int i = 0; i < MOST_UNITS && kinds[kind].units[i].name; i++)
        if (strcasecmp(name, kinds[kind].units[i].name) == 0)
            return kinds[kind].units[i].scale;
    return length ? 0 : 1;
}

/* Networks are sold in Gb/s, which are bits; but people who ignore case write that for bytes too. */
static bool may_mean_bits(enum quantity kind, const char *unit)
{
    return kind == QUANTITY_BANDWIDTH && unit[0] && strchr("KMGT", unit[0]) && unit[1] == 'b' &&
           unit[2] != 'i';
}

/* So that "0.47 us" and 0.47e-6 are the same number, and a stored plan can print it exactly. */
static double round_to_15_digits(double value)
{
    char digits[32];
    snprintf(digits, sizeof digits, "%.15g", value);
    return strtod(digits, NULL);
}

bool quantity_parse(const char *text, enum quantity kind, struct place place, double *value,
                    struct diag *diag)
{
    char squeezed[LONGEST_QUANTITY + 1];
    double number = 0;
    const char *unit = squeeze(text, squeezed) ? split_number(squeezed, &number) : NULL;
    double scale = unit ? unit_scale(kind, unit) : 0;
    if (unit && *unit == ',')
        return diag_error(diag, place, "the comma in '%s' is ambiguous", squeezed) ||
               diag_hint(diag, "write decimals with a point, and no separators between thousands");
    if (unit && kind == QUANTITY_BYTES && strlen(unit) == 1 && strchr("kKmMgGtT", *unit))
        return diag_error(diag, place, "'%s' may count in thousands or in 1024s", squeezed) ||
               diag_hint(diag, "write %sB or %siB", squeezed, squeezed);
    if (!unit || scale == 0)
        return diag_error(diag, place, "'%.64s' is not %s", text, kinds[kind].what) ||
               diag_hint(diag, "write it like %s", kinds[kind].example);
    if (may_mean_bits(kind, unit))
        return diag_error(diag, place, "'%s' may mean bits or bytes", unit) ||
               diag_hint(diag, "write %cbit/s for bits, or %cB/s for bytes", unit[0], unit[0]);
    *value = fabs(round_to_15_digits(number * scale));
    if (number < 0 || *value > (kind == QUANTITY_BYTES ? MOST_BYTES : MOST_OTHERWISE))
        return diag_error(diag, place, "'%s' is %s", squeezed, number < 0 ? "negative" : "too large") ||
               diag_hint(diag, "write it like %s", kinds[kind].example);
    return true;
}

bool count_parse(const char *text, int64_t least, int64_t most, struct place place, int64_t *value,
                 struct diag *diag)
{
    char squeezed[LONGEST_QUANTITY + 1];
    double number = 0;
    const char *unit = squeeze(text, squeezed) ? split_number(squeezed, &number) : NULL;
    if (!unit || *unit || number != floor(number) || number < (double)least || number > (double)most)
        return diag_error(diag, place, "'%.64s' is not a whole number from %" PRId64 " to %" PRId64, text,
                          least, most) ||
               diag_hint(diag, "write one such as %" PRId64, MIN(MAX(least, 2), most));
    *value = number < 0x1p63 ? (int64_t)number : most;
    return true;
}

const char *quantity_text(struct arena *arena, enum quantity kind, double value)
{
    const struct unit *units = kinds[kind].units;
    int chosen = value == 0 && kind == QUANTITY_SECONDS ? kinds[kind].printed - 1 : 0;
    while (chosen + 1 < kinds[kind].printed && fabs(value) >= 0.9995 * units[chosen + 1].scale)
        chosen++;
    double number = value / units[chosen].scale;
    const char *space = kind == QUANTITY_NUMBER || kind == QUANTITY_FRACTION ? "" : " ";
    return arena_printf(arena, fabs(number) >= 999.5 ? "%.0f%s%s" : "%.3g%s%s", number, space,
                        units[chosen].name);
}
