/* Answers `topology show`, and the other switches' roll calls. Control thread only. */
#ifndef CONTROL_TOPOLOGY_TOPOLOGY_H
#define CONTROL_TOPOLOGY_TOPOLOGY_H

struct daemon;
struct event_base;
struct topology;

/* NULL if memory is short. The daemon has its dataplane and manager by now, and until the end. */
struct topology *topology_create(struct daemon *daemon, struct event_base *base);
void topology_destroy(struct topology *topology);

#endif
