/* The process: its signals, and then the command line. */
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "shardplan/base/clock.h"
#include "shardplan/cli/run.h"

/* The first signal asks for the best plan so far, and a later one ends the run at once. One within a second
 * is no second request: timeout(1) sends each signal twice. */
static void on_interrupt(int signal)
{
    static atomic_llong first_millisecond;
    (void)signal;
    long long now = (long long)(clock_seconds() * 1000);
    if (!interrupted())
        first_millisecond = now;
    else if (now - first_millisecond > 1000)
        _exit(STATUS_INTERRUPTED);
    interrupt_set(true);
}

int main(int argc, char **argv)
{
    /* Without SA_RESTART, so that waiting for standard input ends too. */
    struct sigaction action = {.sa_handler = on_interrupt};
    sigfillset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    /* These become errors of write. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return cli_main(argc, argv);
}
