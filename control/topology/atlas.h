/* The reports of one roll call, and the fabric that they add up to. No I/O. Any one thread. */
#ifndef CONTROL_TOPOLOGY_ATLAS_H
#define CONTROL_TOPOLOGY_ATLAS_H

#include "control/common/text.h"
#include "control/topology/report.h"

enum {
    ATLAS_SWITCHES = 1024
};

/* All zeros is an empty one. */
struct atlas {
    unsigned count;
    struct report *reports[ATLAS_SWITCHES]; /* in the order of their names */
    json_t *awaited;                        /* its keys name the connected switches that have not reported */
};

/* False if the report is malformed, repeated or one too many. */
bool atlas_add(struct atlas *atlas, const uint8_t *data, size_t length);
void atlas_clear(struct atlas *atlas);

static inline bool atlas_is_complete(const struct atlas *atlas)
{
    return json_object_size(atlas->awaited) == 0;
}

/* The other end of a link between switches. Each member is NULL if it is not known. */
struct far_end {
    struct report *report;
    struct report_port *port;
};

struct far_end atlas_far_end(const struct atlas *atlas, const struct report *report,
                             const struct report_neighbour *neighbour);

/* Its name, or failing that an address. */
struct phrase atlas_name(const struct atlas *atlas, const struct report *report,
                         const struct report_neighbour *neighbour);

struct phrase atlas_ip_text(uint32_t ip);
struct phrase atlas_mac_text(uint64_t mac);

/* For a parent that does not answer: what LLDP hears on its port in its place, or NULL. */
const struct report_neighbour *atlas_usurper(const struct report *report,
                                             const struct report_neighbour *parent);

bool atlas_is_uplink(const struct report *report, unsigned port);

/* problems.c. X(identifier, name) */
#define PROBLEMS(X)                             \
    X(WRONG_PARENT, "wrong-parent")             \
    X(PARENT_UNREACHABLE, "parent-unreachable") \
    X(UNEXPECTED_SWITCH, "unexpected-switch")   \
    X(MTU, "mtu-mismatch")                      \
    X(VLAN, "vlan-mismatch")                    \
    X(LOOP, "loop")                             \
    X(NO_REPORT, "no-report")

enum problem {
#define X(identifier, name) PROBLEM_##identifier,
    PROBLEMS(X)
#undef X
    PROBLEM_COUNT
};

/* New rows. It also marks the ports that they name. */
json_t *problems_find(const struct atlas *atlas);
json_t *problems_names(unsigned bits);

/* describe.c. The object that docs/topology.md describes. */
json_t *atlas_describe(const struct atlas *atlas, const char *asked);

#endif
