/* What one switch knows of its own ports and neighbours, and the form in which it tells the others. Any
 * thread.
 */
#ifndef CONTROL_TOPOLOGY_REPORT_H
#define CONTROL_TOPOLOGY_REPORT_H

#include "dataplane/dataplane.h"
#include "proto/message.h"

enum {
    REPORT_NEIGHBOURS = 640,
    REPORT_STATE_MAX = 15,
    REPORT_REASON_MAX = 199,
    REPORT_LOSS_ALL = 10000,
};

struct report_port {
    char name[PORT_NAME_MAX + 1];
    char state[REPORT_STATE_MAX + 1];
    uint16_t mtu, vlan;
    uint8_t outside;
    uint8_t socket; /* of kind udp, so no cable: hosts and switches share it */
    uint64_t rx_bps, tx_bps;
    char condition[REPORT_STATE_MAX + 1]; /* the worst of its peers' links, or empty if none is measured */
    uint16_t loss;                        /* likewise, in hundredths of a percent */
    unsigned problems; /* not sent: a bit for each enum problem that problems_find() has found here */
};

enum neighbour_kind {
    NEIGHBOUR_SWITCH, /* of Tributary */
    NEIGHBOUR_HOST,
    NEIGHBOUR_OTHER, /* it speaks LLDP */
    NEIGHBOUR_KINDS
};

enum neighbour_fact {
    FACT_PARENT = 1, /* by the configuration, whether or not it is there */
    FACT_CONNECTED = 2,
    FACT_LLDP = 4,
};

struct report_neighbour {
    uint8_t port; /* index in `ports` */
    uint8_t kind, facts;
    uint16_t mtu; /* that its connection found, or 0 */
    uint32_t ip;  /* like `mac`, 0 if it is unknown */
    uint32_t silent_s;
    uint64_t mac;
    char name[LIMIT_NAME + 1];
    char far_port[PORT_NAME_MAX + 1];
};

struct report {
    char name[LIMIT_NAME + 1];
    uint32_t ip;
    uint32_t left_out; /* neighbours that found no room */
    uint16_t port_count, neighbour_count;
    struct report_port ports[DATAPLANE_PORTS];
    char refusals[LIMIT_PARENTS][REPORT_REASON_MAX + 1]; /* of the parents, which are the first neighbours */
    struct report_neighbour neighbours[];
};

/* With room for REPORT_NEIGHBOURS. Like report_read(), NULL or a block to free(). */
struct report *report_create(void);

/* Leaves the last neighbours out until it fits. Returns the length. */
size_t report_write(struct report *report, uint8_t out[REPORT_SIZE_MAX]);

/* Ignores bytes after the fields that it knows. */
struct report *report_read(const uint8_t *data, size_t length);

#define report_each_neighbour(item, report)                            \
    for (const struct report_neighbour *(item) = (report)->neighbours; \
         (item) < (report)->neighbours + (report)->neighbour_count; (item)++)

/* Keeps the worse of each. A throttled link overflows too, so that outranks a lossy one. */
void report_port_worsen(struct report_port *port, const char *condition, uint16_t loss);

static inline bool neighbour_is_linked_switch(const struct report_neighbour *neighbour)
{
    return neighbour->kind == NEIGHBOUR_SWITCH && neighbour->facts & FACT_CONNECTED;
}

#endif
