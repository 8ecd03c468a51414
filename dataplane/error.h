/* Fills in a struct dataplane_error. Control thread only. */
#ifndef DATAPLANE_ERROR_H
#define DATAPLANE_ERROR_H

#include "dataplane/dataplane.h"

/* Both return false, for `return error_set(...)`. Control characters in the text become '?'. */
bool error_set(struct dataplane_error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Says which port the error that is already set belongs to. */
bool error_blame(struct dataplane_error *error, const struct dataplane_config *config, unsigned port);

#endif
