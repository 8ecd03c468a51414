/* The fabric, for tribctl's commands. Main thread only. */
#ifndef CONTROL_CTL_TOPOLOGY_H
#define CONTROL_CTL_TOPOLOGY_H

#include "control/ctl/ctl.h"

/* The object of docs/topology.md, once every switch has reported or has had its time. NULL after complaining.
 */
json_t *topology_fetch(const struct invocation *invocation);

/* "940 Mbit/s". */
struct phrase topology_rate(const json_t *link, const char *key);

/* dot.c */
void topology_write_dot(FILE *stream, const json_t *fabric);

#endif
