/* The state of a running switch as JSON, one function for each of tribctl's nouns. Control thread only. */
#ifndef CONTROL_DAEMON_SHOW_H
#define CONTROL_DAEMON_SHOW_H

#include <jansson.h>

/* A server_handler whose context is the struct daemon. */
json_t *show_answer(void *context, const char *noun, const char *verb);

#endif
