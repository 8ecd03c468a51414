/* What the command says on stderr, and how it ends. Main thread only. */
#ifndef CLIENT_CLI_MESSAGE_H
#define CLIENT_CLI_MESSAGE_H

#include <stdio.h>

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
};

/* Prints one line on stderr after the program's name, and returns `status`. */
int message(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Writes `text` with its control characters and bytes that are not UTF-8 as \xNN. */
void message_escape(FILE *out, const char *text);

/* Keeps a socket from taking the number of a standard stream that the caller closed. Returns an exit status.
 */
int message_hold_streams(void);

/* Flushes stdout. Returns `status`, or EXIT_FAILED if any of the output was lost. */
int message_finish(int status);

#endif
