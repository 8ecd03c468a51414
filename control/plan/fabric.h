/* Where hosts are plugged in and how far apart, from the JSON of `tribctl topology show`. Main thread only.
 */
#ifndef CONTROL_PLAN_FABRIC_H
#define CONTROL_PLAN_FABRIC_H

#include "control/plan/base.h"

enum {
    FABRIC_RACK_DISTANCE = 2, /* links between two hosts of one switch */
    FABRIC_UNKNOWN = -1,
    FABRIC_AMBIGUOUS = -2,
};

struct fabric;

/* `origin` names it in complaints, and must outlive it. NULL after a complaint. */
struct fabric *fabric_create(const json_t *topology, const char *origin);
struct fabric *fabric_load(const char *path);
void fabric_destroy(struct fabric *fabric);

/* A number that all of one host's names and addresses share, or one of the two above. It may ask the
 * resolver. */
int fabric_find(const struct fabric *fabric, const char *host);

/* Fills `places` by fabric_find(), and returns a new table of the links between each two hosts. Hosts from
 * number `needed` on may be missing or cut off. NULL after a complaint. */
uint8_t *fabric_distances(const struct fabric *fabric, const struct names *hosts, int needed, int *places);

#endif
