/* libFuzzer's entry: runs the command of the target in FUZZ_TARGET on each input. Any input may be refused,
 * but none may end in a fault. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shardplan/base/map.h"
#include "shardplan/cli/run.h"

#define GRAPH "testdata/formats/graph.json"
#define QUICK " --effort 0.01 --threads 1"

enum { MOST_LINES = 12, MOST_WORDS = 32 };

/* The input is standard input. Its hash picks among the lines, so that a finding repeats. */
static const struct target {
    const char *name;
    const char *lines[MOST_LINES];
} targets[] = {
    {"json", {"convert -"}},
    {"hlo", {"convert -"}},
    {"stablehlo", {"convert -"}},
    {"profile", {GRAPH " --profile -" QUICK, GRAPH " --profile - --mesh 2x2" QUICK}},
    {"pins", {GRAPH " --pins - --mesh data=2,model=4" QUICK}},
    {"plan", {"check " GRAPH " -", "apply " GRAPH " - --emit hlo", "diff testdata/formats/plan.json -"}},
    {"problem", {"solve -" QUICK, "solve - --solver decompose" QUICK}},
    {"planner",
     {
         "- --mesh 2x4" QUICK,
         "- --mesh 2x2 --emit hlo" QUICK,
         "- --mesh 2x2 --emit stablehlo" QUICK,
         "- --mesh 3 --memory-budget 64KiB --emit html" QUICK,
         "- --mesh 2x2 --batch-axis x --zero 3 --micro-batches 2 --emit text" QUICK,
         "- --mesh 4 --merge-reductions --solver decompose --emit liveness" QUICK,
         "- --mesh 2x4 --solver propagate" QUICK,
         "- --mesh 2x2 --solver random --forbid all-to-all" QUICK,
         "- --mesh 2x2 --profile wormhole" QUICK,
     }},
};

static const struct target *chosen_target(void)
{
    const char *name = getenv("FUZZ_TARGET");
    for (int i = 0; name && i < COUNT(targets); i++)
        if (strcmp(targets[i].name, name) == 0)
            return &targets[i];
    fputs("FUZZ_TARGET names no target\n", stderr);
    abort();
}

static void make_standard_input(const uint8_t *data, size_t size)
{
    static bool is_redirected;
    if (!is_redirected) {
        FILE *file = tmpfile();
        if (!file || dup2(fileno(file), STDIN_FILENO) < 0)
            abort();
        fclose(file);
        is_redirected = true;
    }
    if (pwrite(STDIN_FILENO, data, size, 0) != (ssize_t)size || ftruncate(STDIN_FILENO, (off_t)size) ||
        lseek(STDIN_FILENO, 0, SEEK_SET))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct target *target = chosen_target();
    uint64_t count = 1;
    while (count < MOST_LINES && target->lines[count])
        count++;
    char line[256], *words[MOST_WORDS], *rest;
    int word_count = 0;
    snprintf(line, sizeof line, "shardplan %s -o /dev/null",
             target->lines[hash_bytes(0, data, size) % count]);
    fprintf(stderr, "%s\n", line);
    for (char *word = strtok_r(line, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        words[word_count++] = word;
    make_standard_input(data, size);
    if (cli_main(word_count, words) == STATUS_FAULT)
        abort();
    return 0;
}
