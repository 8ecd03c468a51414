/* The driver of each port kind. Only port.c calls them. */
#ifndef DATAPLANE_PORT_DRIVERS_H
#define DATAPLANE_PORT_DRIVERS_H

#include "dataplane/port/port.h"

#define X(identifier, name) extern const struct port_driver DRIVER_##identifier;
PORT_KINDS(X)
#undef X

#endif
