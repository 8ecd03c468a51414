/* trib-history: checks the history on its standard input, whose format history.h gives. */
#include "test/history/history.h"

#include <stdlib.h>

int main(int argc, char **argv)
{
    if (argc > 1) {
        fprintf(stderr, "usage: %s <HISTORY\n", argv[0]);
        return 2;
    }

    struct history *history = history_new();
    char *line = NULL;
    size_t room = 0;
    while (getline(&line, &room, stdin) >= 0)
        history_add(history, "%s", line);
    free(line);

    const char *fault = ferror(stdin) ? "the history could not be read" : history_check(history);
    int status = fault ? EXIT_FAILURE : EXIT_SUCCESS;
    if (fault)
        puts(fault);
    else
        printf("correct: %zu operations\n", history_length(history));
    history_free(history);
    return status;
}
