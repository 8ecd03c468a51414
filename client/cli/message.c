#include "client/cli/message.h"

#include "proto/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <unistd.h>

enum {
    LINE_BYTES = 4096,
};

void message_escape(FILE *out, const char *text)
{
    char escaped[LINE_BYTES];

    text_escape(escaped, sizeof(escaped), text);
    fputs(escaped, out);
}

int message(int status, const char *format, ...)
{
    char line[LINE_BYTES], escaped[LINE_BYTES];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    text_escape(escaped, sizeof(escaped), line);
    /* One write, since many ranks share a terminal. */
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, escaped);
    return status;
}

int message_hold_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        /* Opened the wrong way round, so that to use the stream still fails. */
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0)
            return message(EXIT_FAILED, "/dev/null: %m");
    }
    return EXIT_DONE;
}

int message_finish(int status)
{
    if (fflush(stdout) != 0)
        return message(EXIT_FAILED, "cannot write to standard output: %m");
    return ferror(stdout) ? message(EXIT_FAILED, "cannot write to standard output") : status;
}
