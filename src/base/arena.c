#include "shardplan/base/arena.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 16, FIRST_BLOCK = 16 << 10, LARGEST_BLOCK = 4 << 20 };

struct block {
    struct block *next;
    _Alignas(ALIGNMENT) char bytes[];
};

struct arena {
    struct block *blocks;
    char *unused;
    size_t room, block_size;
    struct arena *adopted, *next; /* those that are freed with it, as a list */
};

static _Thread_local jmp_buf *boundary;

bool memory_guard(void (*work)(void *context), void *context)
{
    jmp_buf here;
    jmp_buf *outer = boundary;
    boundary = &here;
    if (setjmp(here)) {
        boundary = outer;
        return false;
    }
    work(context);
    boundary = outer;
    return true;
}

void out_of_memory(void)
{
    if (!boundary)
        abort();
    longjmp(*boundary, 1);
}

static void *allocate(size_t size)
{
    void *bytes = calloc(1, size);
    if (!bytes)
        out_of_memory();
    return bytes;
}

struct arena *arena_new(void)
{
    struct arena *arena = allocate(sizeof *arena);
    arena->block_size = FIRST_BLOCK;
    return arena;
}

void arena_free(struct arena *arena)
{
    if (!arena)
        return;
    while (arena->blocks) {
        struct block *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
    while (arena->adopted) {
        struct arena *next = arena->adopted->next;
        arena_free(arena->adopted);
        arena->adopted = next;
    }
    free(arena);
}

void arena_adopt(struct arena *arena, struct arena *other)
{
    other->next = arena->adopted;
    arena->adopted = other;
}

static char *add_block(struct arena *arena, size_t size)
{
    struct block *block = allocate(sizeof *block + size);
    block->next = arena->blocks;
    arena->blocks = block;
    return block->bytes;
}

/* A sanitizer sees only whole blocks, so under one every array gets its own. */
static bool shares_blocks(void)
{
#ifdef ARENA_SEPARATE_BLOCKS
    return false;
#else
    return true;
#endif
}

void *arena_array(struct arena *arena, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total) || total > SIZE_MAX / 2)
        out_of_memory();
    if (total > arena->block_size / 4 || !shares_blocks())
        return add_block(arena, total);
    total = (MAX(total, 1) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (total > arena->room) {
        arena->unused = add_block(arena, arena->block_size);
        arena->room = arena->block_size;
        arena->block_size = MIN(arena->block_size * 2, LARGEST_BLOCK);
    }
    char *bytes = arena->unused;
    arena->unused += total;
    arena->room -= total;
    return bytes;
}

void *arena_copy(struct arena *arena, const void *from, size_t count, size_t size)
{
    void *to = arena_array(arena, count, size);
    return count ? memcpy(to, from, count * size) : to;
}

void *arena_resize(struct arena *arena, void *bytes, size_t size)
{
    if (!bytes)
        return add_block(arena, size);
    struct block **link = &arena->blocks;
    while ((*link)->bytes != bytes)
        link = &(*link)->next;
    struct block *block = realloc(*link, sizeof *block + size);
    if (!block)
        out_of_memory();
    *link = block;
    return block->bytes;
}

char *arena_strndup(struct arena *arena, const char *text, size_t length)
{
    char *copy = arena_array(arena, length + 1, 1);
    return length ? memcpy(copy, text, length) : copy;
}

char *arena_vprintf(struct arena *arena, const char *format, va_list arguments)
{
    char small[256];
    va_list first;
    va_copy(first, arguments);
    int length = vsnprintf(small, sizeof small, format, first);
    va_end(first);
    if (length < 0)
        out_of_memory();
    if ((size_t)length < sizeof small)
        return arena_strndup(arena, small, (size_t)length);
    char *text = arena_array(arena, (size_t)length + 1, 1);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    return text;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return text;
}
