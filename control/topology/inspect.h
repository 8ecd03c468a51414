/* Makes this switch's report from its ports, connections, LLDP neighbours and learnt addresses. Control
 * thread only. */
#ifndef CONTROL_TOPOLOGY_INSPECT_H
#define CONTROL_TOPOLOGY_INSPECT_H

#include "control/daemon/daemon.h"
#include "control/topology/report.h"

/* All zeros to begin with. */
struct rates {
    uint64_t taken_at;
    struct port_rate {
        char name[PORT_NAME_MAX + 1];
        uint64_t rx_bytes, tx_bytes;
        uint64_t rx_bps, tx_bps; /* between the last two samples */
    } ports[DATAPLANE_PORTS];
};

void rates_sample(struct rates *rates, struct dataplane *dataplane);

/* Returns the length, which is 0 if memory is short. */
size_t inspect_switch(const struct daemon *daemon, const struct rates *rates, uint8_t out[REPORT_SIZE_MAX]);

#endif
