/* What the command says on stderr, and how it ends. Main thread only. */
#ifndef CLIENT_CLI_MESSAGE_H
#define CLIENT_CLI_MESSAGE_H

#include <stdio.h>

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_NO = 3,      /* no such key, a comparison that failed, a lock not granted in time */
    EXIT_UNKNOWN = 4, /* the request took effect once or not at all */
    EXIT_LOST = 5,    /* a lock, a volatile space, or messages of a topic */
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNALLED = 128, /* plus the signal's number */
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
