/* trib call: a request to a program. */
#include "client/cli/message.h"
#include "client/cli/space/space.h"
#include "client/cli/status.h"
#include "client/cli/verbs.h"

#include <string.h>

void verb_call_help(void)
{
    puts(
        "The program keeps state for each KEY. KEY and REQUEST are empty unless given; a REQUEST of - is all "
        "of stdin.\nExit status: 0 the program said yes; 3 it said no; 4 outcome unknown.\n");
}

static int call(const struct space_task *task)
{
    trib_call_result result;
    int status = exit_status_for(trib_call(task->space, task->context, &result));

    if (status != EXIT_DONE)
        return status;
    if (result.size)
        print_value(result.reply, result.size);
    return result.yes ? EXIT_DONE : EXIT_NO;
}

int verb_call(const struct options *options)
{
    const char *key = options->operands[1] ? options->operands[1] : "";
    const char *request = options->operands[2] ? options->operands[2] : "";
    trib_call_args args = {sizeof args, options->operands[0], key, strlen(key), request, strlen(request)};
    char input[TRIB_CALL_MAX + 1];

    if (!args.program)
        return wrong_operands("call PROGRAM [KEY [REQUEST]]");
    int status = check_name("PROGRAM", args.program);
    if (status != EXIT_DONE)
        return status;
    if (args.key_size > TRIB_NAME_MAX)
        return message(EXIT_USAGE, "KEY has %zu bytes; the most is %d", args.key_size, TRIB_NAME_MAX);
    if (strcmp(request, "-") == 0) {
        args.request = input;
        if (read_stdin(input, sizeof input, &args.request_size) != EXIT_DONE)
            return EXIT_FAILED;
    }
    if (args.request_size > TRIB_CALL_MAX)
        return message(EXIT_USAGE, "a request may have at most %d bytes", TRIB_CALL_MAX);
    return in_space(options, call, &args);
}
