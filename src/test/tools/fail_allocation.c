/* Preloaded into a process on glibc, this fails the allocation whose number is in FAIL_ALLOCATION. */
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

// NOLINTBEGIN(bugprone-reserved-identifier): glibc's names for its own allocator
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *bytes, size_t size);
// NOLINTEND(bugprone-reserved-identifier)

static atomic_long remaining;

/* Allocations before this are the loader's, and never fail. */
__attribute__((constructor)) static void start_counting(void)
{
    const char *number = getenv("FAIL_ALLOCATION");
    remaining = number ? strtol(number, NULL, 10) : 0;
}

static bool fails(void)
{
    if (--remaining != 0)
        return false;
    fputs("failing an allocation\n", stderr);
    errno = ENOMEM;
    return true;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved
void *malloc(size_t size)
{
    return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return fails() ? NULL : __libc_calloc(count, size);
}

void *realloc(void *bytes, size_t size)
{
    return fails() ? NULL : __libc_realloc(bytes, size);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
