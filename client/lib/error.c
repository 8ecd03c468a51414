#include "client/lib/error.h"

#include "client/lib/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    MESSAGE_BYTES = 1024,
    ESCAPE_BYTES = 4, /* \xNN, and also the longest character */
};

static _Thread_local char last_error[MESSAGE_BYTES];

static bool is_control(const char *character)
{
    const unsigned char *bytes = (const unsigned char *)character;

    return bytes[0] < 0x20 || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0);
}

/* Messages quote names that other ranks chose, and callers print them to terminals and logs. */
static void keep_as_one_line(const char *message)
{
    size_t used = 0;

    while (*message && used + ESCAPE_BYTES < sizeof(last_error)) {
        size_t length = text_character(message);

        if (length == 0 || is_control(message)) {
            used +=
                (size_t)snprintf(last_error + used, ESCAPE_BYTES + 1, "\\x%02x", (unsigned char)*message++);
        } else {
            memcpy(last_error + used, message, length);
            used += length;
            message += length;
        }
    }
    last_error[used] = '\0';
}

trib_status error_set(trib_status status, const char *format, ...)
{
    char message[MESSAGE_BYTES]; /* apart from last_error, which may be one of the arguments */
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    keep_as_one_line(message);
    return status;
}

const char *trib_last_error(void)
{
    return last_error;
}
