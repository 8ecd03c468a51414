#include "client/lib/error.h"

#include "proto/text.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    MESSAGE_BYTES = 1024,
};

static _Thread_local char last_error[MESSAGE_BYTES];

trib_status error_set(trib_status status, const char *format, ...)
{
    char message[MESSAGE_BYTES]; /* apart from last_error, which may be one of the arguments */
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    /* Messages quote names that other ranks chose, and callers print them to terminals and logs. */
    text_escape(last_error, sizeof(last_error), message);
    return status;
}

const char *trib_last_error(void)
{
    return last_error;
}
