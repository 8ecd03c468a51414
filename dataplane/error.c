#include "dataplane/error.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

bool error_set(struct dataplane_error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    for (char *c = error->text; *c; c++)
        if (iscntrl((unsigned char)*c))
            *c = '?';
    error->port = error->static_mac = -1;
    return false;
}

bool error_blame(struct dataplane_error *error, const struct dataplane_config *config, unsigned port)
{
    struct dataplane_error cause = *error;

    error_set(error, "port \"%s\": %s", config->ports[port].name, cause.text);
    error->port = (int)port;
    return false;
}
