#include "control/daemon/answers.h"

json_t *no_answer(const struct request *request)
{
    (void)request;
    return NULL;
}

json_t *answer_command(const struct command *command, const struct request *request)
{
    static json_t *(*const answers[])(const struct request *) = {
#define X(noun, verb, answer, run, ...) answer,
        COMMANDS(X)
#undef X
    };
    struct phrase why;

    if (!command_check(command, request->arguments, &why))
        return text_json(why.text);
    return answers[command - commands](request);
}
