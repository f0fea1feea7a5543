/* shardplan convert: any program as a JSON graph. */
#include "shardplan/cli/command.h"
#include "shardplan/cli/load.h"
#include "shardplan/write/program.h"

bool command_convert(struct run *run)
{
    const struct graph *graph = load_graph(run, run->operands.at[0]);
    if (!graph)
        return false;
    struct text out = {.arena = run->arena};
    write_json_graph(&out, graph);
    return run_output(run, &out);
}
