/* Runs a shell script against the built program. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shardplan/test/command.h"

/* Its arguments are the program and the scratch folder. */
static const char LAUNCHER[] =
    "set -e; top=$PWD; program=$(realpath \"$1\"); cd \"$2\"; mkdir -p .bin\n"
    "ln -sf \"$program\" .bin/shardplan; ln -sf \"$top/testdata\" \"$top/scripts\" .\n"
    "unset SHARDPLAN; PATH=$PWD/.bin:$PATH exec sh .script </dev/null >.out 2>.err";

struct command_result run_shell(const char *script)
{
    const char *program = getenv("SHARDPLAN");
    scratch_file(".script", script);
    pid_t child = fork();
    if (child == 0) {
        execlp("sh", "sh", "-c", LAUNCHER, "sh", program ? program : "build/shardplan", scratch_path(""),
               (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    int status = 0;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert(WIFEXITED(status));
    return (struct command_result){WEXITSTATUS(status), file_text(scratch_path(".out")),
                                   file_text(scratch_path(".err"))};
}
