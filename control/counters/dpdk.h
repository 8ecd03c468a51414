/* The counters on DPDK's telemetry socket: /tributary/SUBJECT[,FIRST]. */
#ifndef CONTROL_COUNTERS_DPDK_H
#define CONTROL_COUNTERS_DPDK_H

#include <stdbool.h>

/* Once, on the control thread. */
bool dpdk_telemetry_register(const char *control_socket);

#endif
