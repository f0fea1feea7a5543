/* Quantities as people type them. */
#include "shardplan/base/units.h"
#include "shardplan/test/command.h"

static const struct {
    enum quantity kind;
    const char *text;
    double value;
} good[] = {
    {QUANTITY_BYTES, "80 GiB", 85899345920.0},
    {QUANTITY_BYTES, "80gib", 85899345920.0},
    {QUANTITY_BYTES, " 80GB ", 80e9},
    {QUANTITY_BYTES, "80\u00a0Gb", 80e9},
    {QUANTITY_BYTES, "1e9", 1e9},
    {QUANTITY_BYTES, "1_000_000", 1e6},
    {QUANTITY_BYTES, ".5 KiB", 512},
    {QUANTITY_SECONDS, "0.47 us", 0.47e-6},
    {QUANTITY_SECONDS, "5\u00b5s", 5e-6},
    {QUANTITY_SECONDS, "2 MS", 2e-3},
    {QUANTITY_SECONDS, "1.5min", 90},
    {QUANTITY_BANDWIDTH, "2 TB/s", 2e12},
    {QUANTITY_BANDWIDTH, "25 gb/s", 25e9},
    {QUANTITY_BANDWIDTH, "25 GBps", 25e9},
    {QUANTITY_BANDWIDTH, "200 Gbit/s", 25e9},
    {QUANTITY_BANDWIDTH, "1 GiB / s", 1073741824},
    {QUANTITY_FLOPS, "312 TFLOP/s", 312e12},
    {QUANTITY_FLOPS, "312 tflops", 312e12},
    {QUANTITY_FLOPS, "3.12E+14", 312e12},
    {QUANTITY_FRACTION, "0.1 %", 1e-3},
    {QUANTITY_FRACTION, "0.02", 0.02},
};

START_TEST(quantity_is_read)
{
    struct diag diag = {.arena = test_arena};
    double value;
    ck_assert_msg(quantity_parse(good[_i].text, good[_i].kind, NOWHERE, &value, &diag), "%s", diag.message);
    ck_assert_double_eq(value, good[_i].value);
}
END_TEST

static const struct {
    enum quantity kind;
    const char *text, *cause;
} bad[] = {
    {QUANTITY_BYTES, "", "not a size"},
    {QUANTITY_BYTES, "80 G", "thousands or in 1024s"},
    {QUANTITY_BYTES, "5 us", "not a size"},
    {QUANTITY_BYTES, "8 0 GiB", "not a size"},
    {QUANTITY_BYTES, "0x10", "not a size"},
    {QUANTITY_BYTES, "1,5 GiB", "comma"},
    {QUANTITY_BYTES, "-1 GiB", "negative"},
    {QUANTITY_BYTES, "1e19", "too large"},
    {QUANTITY_NUMBER, "nan", "not a number"},
    {QUANTITY_NUMBER, "inf", "not a number"},
    {QUANTITY_NUMBER, "1e999", "too large"},
    {QUANTITY_BANDWIDTH, "200 Gb/s", "bits or bytes"},
    {QUANTITY_BANDWIDTH, "200Gbps", "bits or bytes"},
    {QUANTITY_BANDWIDTH, "25 GB", "not a bandwidth"},
};

START_TEST(bad_quantity_names_its_cause)
{
    struct diag diag = {.arena = test_arena};
    double value;
    ck_assert(!quantity_parse(bad[_i].text, bad[_i].kind, NOWHERE, &value, &diag));
    assert_contains(diag.message, bad[_i].cause);
    ck_assert_ptr_nonnull(diag.hint);
}
END_TEST

static const struct {
    const char *text;
    int64_t value; /* -1: refused */
} counts[] = {{"7", 7},    {"010", 10}, {"1e3", 1000}, {"4.0", 4},
              {"4.5", -1}, {"0", -1},   {"1001", -1},  {"4x", -1}};

START_TEST(count_is_whole_and_in_range)
{
    struct diag diag = {.arena = test_arena};
    int64_t value = -1;
    ck_assert_int_eq(count_parse(counts[_i].text, 1, 1000, NOWHERE, &value, &diag), counts[_i].value >= 0);
    ck_assert_int_eq(value, counts[_i].value);
}
END_TEST

static const struct {
    enum quantity kind;
    double value;
    const char *text;
} printed[] = {
    {QUANTITY_BYTES, 0, "0 B"},
    {QUANTITY_BYTES, 1010, "1010 B"},
    {QUANTITY_BYTES, 83.86e9, "78.1 GiB"},
    {QUANTITY_SECONDS, 0, "0 s"},
    {QUANTITY_SECONDS, 3.0612, "3.06 s"},
    {QUANTITY_SECONDS, 0.99999e-3, "1 ms"},
    {QUANTITY_SECONDS, 12345.6, "12346 s"},
    {QUANTITY_FLOPS, 312e12, "312 TFLOP/s"},
    {QUANTITY_FRACTION, 0.001, "0.1%"},
};

START_TEST(quantity_is_printed)
{
    ck_assert_str_eq(quantity_text(test_arena, printed[_i].kind, printed[_i].value), printed[_i].text);
}
END_TEST

SUITE(units)
{
    tcase_add_loop_test(tc, quantity_is_read, 0, COUNT(good));
    tcase_add_loop_test(tc, bad_quantity_names_its_cause, 0, COUNT(bad));
    tcase_add_loop_test(tc, count_is_whole_and_in_range, 0, COUNT(counts));
    tcase_add_loop_test(tc, quantity_is_printed, 0, COUNT(printed));
}
