#include "shardplan/base/suggest.h"

#include <ctype.h>
#include <string.h>

#include "shardplan/base/arena.h"

enum { LONGEST_NAME = 63 };

static int fold(char letter)
{
    return letter == '_' ? '-' : tolower((unsigned char)letter);
}

/* Insertions, deletions, changes and swaps of neighbours. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length)
{
    int edits[LONGEST_NAME + 1][LONGEST_NAME + 1] = {{0}};
    for (int i = 0; i <= a_length; i++) {
        for (int j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                edits[i][j] = i + j;
                continue;
            }
            int best = edits[i - 1][j - 1] + (fold(a[i - 1]) != fold(b[j - 1]));
            best = MIN(best, MIN(edits[i - 1][j], edits[i][j - 1]) + 1);
            if (i > 1 && j > 1 && fold(a[i - 1]) == fold(b[j - 2]) && fold(a[i - 2]) == fold(b[j - 1]))
                best = MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = best;
        }
    }
    return edits[a_length][b_length];
}

const char *suggest(const char *typed, const char *const *names, int count)
{
    int length = (int)strnlen(typed, LONGEST_NAME + 1);
    const char *best = NULL;
    int allowed = (length + 1) / 3;
    for (int i = 0; i < count && length <= LONGEST_NAME; i++) {
        int other = names[i] ? (int)strnlen(names[i], LONGEST_NAME + 1) : LONGEST_NAME + 1;
        if (other > LONGEST_NAME || MAX(other, length) - MIN(other, length) > allowed)
            continue;
        int distance = edit_distance(typed, length, names[i], other);
        if (distance <= allowed) {
            best = names[i];
            allowed = distance - 1;
        }
    }
    return best;
}
