/* LLDP (IEEE 802.1AB): the frames, and the neighbours of one port. No I/O. Control thread only. */
#ifndef DATAPLANE_BRIDGE_LLDP_H
#define DATAPLANE_BRIDGE_LLDP_H

#include "dataplane/dataplane.h"

#include <string.h>

enum {
    LLDP_FRAME_MAX = 640, /* of those that lldp_write() makes */
    LLDP_NEIGHBOURS = 8,  /* on one port */
};

/* How the system description of a Tributary switch starts. */
#define LLDP_TRIBUTARY "Tributary "

struct lldp_self {
    uint64_t source_mac;
    uint32_t ip;
    const char *name;
    const struct port_config *port;
    unsigned vlan;  /* the port's untagged one, or 0 */
    unsigned ttl_s; /* 0 says goodbye */
};

/* Returns the frame's length. */
unsigned lldp_write(const struct lldp_self *self, uint8_t frame[LLDP_FRAME_MAX]);

enum neighbour_text {
    NEIGHBOUR_CHASSIS_ID,
    NEIGHBOUR_PORT_ID,
    NEIGHBOUR_PORT_DESCRIPTION,
    NEIGHBOUR_SYSTEM_NAME,
    NEIGHBOUR_SYSTEM_DESCRIPTION,
    NEIGHBOUR_ADDRESS,
    NEIGHBOUR_TEXTS
};

struct neighbour {
    char texts[NEIGHBOUR_TEXTS][NEIGHBOUR_TEXT_MAX + 1];
    uint64_t expiry;
};

struct neighbours {
    unsigned count;
    struct neighbour *all[LLDP_NEIGHBOURS];
};

enum lldp_outcome {
    LLDP_KNOWN,
    LLDP_NEW,
    LLDP_REFUSED, /* it is malformed, or the port has too many neighbours */
};

enum lldp_outcome lldp_hear(struct neighbours *neighbours, const uint8_t *frame, size_t length, uint64_t now);

static inline bool lldp_is_tributary(const char *system_description)
{
    return strncmp(system_description, LLDP_TRIBUTARY, strlen(LLDP_TRIBUTARY)) == 0;
}

bool lldp_has_tributary(const struct neighbours *neighbours);

/* NEVER forgets them all. */
void lldp_expire(struct neighbours *neighbours, uint64_t now);

#endif
