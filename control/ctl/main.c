/* tribctl: asks a running tribd over its control socket and prints the answer. */
#include "control/ctl/ctl.h"

int main(int argc, char **argv)
{
    static int (*const runs[])(const struct invocation *) = {
#define X(noun, verb, answer, run, ...) run,
        COMMANDS(X)
#undef X
    };
    struct invocation invocation;

    setvbuf(stderr, NULL, _IOLBF, 0);
    int status = ctl_parse(argc, argv, &invocation);
    if (status < 0)
        status = runs[invocation.command - commands](&invocation);
    json_decref(invocation.arguments);
    return finish_output(status);
}
