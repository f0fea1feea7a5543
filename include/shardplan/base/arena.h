/* Memory that is freed all at once. Allocation never fails: it leaves through out_of_memory. */
#ifndef SHARDPLAN_BASE_ARENA_H
#define SHARDPLAN_BASE_ARENA_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* `count` zeroed objects. */
#define NEW(arena, type, count) ((type *)arena_array(arena, (size_t)(count), sizeof(type)))
#define COPY(arena, type, from, count) ((type *)arena_copy(arena, from, (size_t)(count), sizeof(type)))

/* An arena belongs to one thread at a time. */
struct arena;

struct arena *arena_new(void);
void arena_free(struct arena *arena);
/* `other` is then freed with `arena`. Until that it still gives out memory, as a setup made in it needs. */
void arena_adopt(struct arena *arena, struct arena *other);

/* Zeroed, aligned to 16 bytes, and never NULL, even for no elements. */
__attribute__((returns_nonnull)) void *arena_array(struct arena *arena, size_t count, size_t size);
__attribute__((returns_nonnull)) void *arena_copy(struct arena *arena, const void *from, size_t count,
                                                  size_t size);
/* Like realloc, from NULL or its own earlier result: it leaves no old copy behind, and zeroes nothing. */
__attribute__((returns_nonnull)) void *arena_resize(struct arena *arena, void *bytes, size_t size);
char *arena_strndup(struct arena *arena, const char *text, size_t length);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF(2, 3);
char *arena_vprintf(struct arena *arena, const char *format, va_list arguments) PRINTF(2, 0);

/* Runs `work`, and returns false if it ran out of memory. Every thread starts with one of these. */
bool memory_guard(void (*work)(void *context), void *context);
_Noreturn void out_of_memory(void);

#endif
