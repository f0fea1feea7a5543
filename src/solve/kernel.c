/* Min-plus kernels. Each sum is rounded once and minima are exact, so the order of work cannot show. */
#include "shardplan/solve/kernel.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "shardplan/base/arena.h"

static double min_plus_portable(double *out, int width, const struct kernel_row *rows, int count)
{
    double least = INFINITY;
    for (int j = 0; j < width; j += KERNEL_LANES) {
        double best[KERNEL_LANES] = {INFINITY, INFINITY, INFINITY, INFINITY};
        for (const struct kernel_row *row = rows; row < rows + count; row++)
#pragma GCC unroll 4
            for (int lane = 0; lane < KERNEL_LANES; lane++)
                best[lane] = MIN(best[lane], row->values[j + lane] + row->offset);
        for (int lane = 0; lane < KERNEL_LANES; lane++) {
            out[j + lane] = best[lane];
            least = MIN(least, best[lane]);
        }
    }
    for (int j = 0; j < width; j++)
        out[j] -= least;
    return least;
}

#ifdef __x86_64__
#include <immintrin.h>

enum { MOST_VECTORS = 4 };

/* Inlined with a constant number of vectors, which then stay in registers. */
__attribute__((target("avx2"), always_inline)) static inline __m256d
min_plus_block(double *out, int at, int vectors, const struct kernel_row *rows, int count, __m256d least)
{
    __m256d best[MOST_VECTORS];
#pragma GCC unroll 4
    for (int v = 0; v < vectors; v++)
        best[v] = _mm256_set1_pd(INFINITY);
    for (const struct kernel_row *row = rows; row < rows + count; row++) {
        __m256d offset = _mm256_set1_pd(row->offset);
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++) {
            __m256d values = _mm256_loadu_pd(&row->values[at + v * KERNEL_LANES]);
            best[v] = _mm256_min_pd(best[v], _mm256_add_pd(values, offset));
        }
    }
#pragma GCC unroll 4
    for (int v = 0; v < vectors; v++) {
        _mm256_storeu_pd(&out[at + v * KERNEL_LANES], best[v]);
        least = _mm256_min_pd(least, best[v]);
    }
    return least;
}

__attribute__((target("avx2"))) static double min_plus_avx2(double *out, int width,
                                                            const struct kernel_row *rows, int count)
{
    __m256d least = _mm256_set1_pd(INFINITY);
    int at = 0;
    for (; width - at >= MOST_VECTORS * KERNEL_LANES; at += MOST_VECTORS * KERNEL_LANES)
        least = min_plus_block(out, at, MOST_VECTORS, rows, count, least);
    if (width - at == 3 * KERNEL_LANES)
        least = min_plus_block(out, at, 3, rows, count, least);
    else if (width - at == 2 * KERNEL_LANES)
        least = min_plus_block(out, at, 2, rows, count, least);
    else if (width - at == KERNEL_LANES)
        least = min_plus_block(out, at, 1, rows, count, least);
    least = _mm256_min_pd(least, _mm256_permute2f128_pd(least, least, 1));
    least = _mm256_min_pd(least, _mm256_permute_pd(least, 5));
    for (int j = 0; j < width; j += KERNEL_LANES)
        _mm256_storeu_pd(out + j, _mm256_sub_pd(_mm256_loadu_pd(out + j), least));
    return _mm256_cvtsd_f64(least);
}
#endif

min_plus_kernel *kernel_choose(void)
{
    const char *asked = getenv("SHARDPLAN_KERNEL");
    if (asked && !strcmp(asked, "portable"))
        return min_plus_portable;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return min_plus_avx2;
#endif
    return min_plus_portable;
}
