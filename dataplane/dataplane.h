/* The ports, the bridge and the worker lcores, as the control thread sees them. Control thread only.
 * Call in this order: dataplane_check, rte_eal_init, dataplane_create, _start, _stop, _destroy.
 * The control thread is the EAL's main lcore, 0, and worker w runs on lcore w + 1. */
#ifndef DATAPLANE_DATAPLANE_H
#define DATAPLANE_DATAPLANE_H

#include "dataplane/engine/host.h"
#include "dataplane/vlan.h"
#include "proto/limits.h"

#include <stddef.h>

enum {
    DATAPLANE_PORTS = 64,   /* of all kinds */
    DATAPLANE_ETHDEVS = 32, /* of the kinds that DPDK drives: all but linux and udp */
    DATAPLANE_WORKERS = LIMIT_SHARDS,
    DATAPLANE_FDB_ENTRIES = 16384,
    DATAPLANE_STATIC_MACS = 1024,
    DATAPLANE_NAME_MAX = 255,
    NEIGHBOUR_TEXT_MAX = 255,
    NODE_ANY = -1, /* in place of a NUMA node */
    PORT_NAME_MAX = 31,
    PORT_DEVICE_MAX = 107, /* the path of a Unix socket */
    PORT_PATH_MAX = 1023,
};

/* X(identifier, name) */
#define PORT_KINDS(X)         \
    X(PCI, "pci")             \
    X(TAP, "tap")             \
    X(AF_PACKET, "af_packet") \
    X(AF_XDP, "af_xdp")       \
    X(MEMIF, "memif")         \
    X(HOST, "host")           \
    X(PCAP, "pcap")           \
    X(RING, "ring")           \
    X(LINUX, "linux")         \
    X(UDP, "udp")

enum port_kind {
#define X(identifier, name) PORT_##identifier,
    PORT_KINDS(X)
#undef X
    PORT_KIND_COUNT
};

struct host_address {
    uint32_t ip; /* 0: none */
    unsigned prefix_length;
};

/* Zero turns each feature off. */
struct port_config {
    char name[PORT_NAME_MAX + 1];
    enum port_kind kind;
    /* pci: its address. tap, host: the interface to make. linux, af_packet, af_xdp: the interface to use.
     * memif: the socket to listen on. */
    char device[PORT_DEVICE_MAX + 1];
    char input[PORT_PATH_MAX + 1]; /* pcap: read once. Either file may be left empty */
    char output[PORT_PATH_MAX + 1];
    unsigned mtu; /* 0: the interface's own, up to LIMIT_MTU_MAX, or 1500 for a kind that has none */
    struct host_address address; /* host: the server's own */
    uint32_t gateway;            /* host: its default route */
    bool optional;               /* linux, af_packet, af_xdp: the interface need not exist yet */

    /* The port carries `vlan` untagged and `trunk` tagged. With neither it carries every VLAN. Without
     * `vlan`, VLAN_DEFAULT is the untagged one, if it is carried. */
    unsigned vlan;
    struct vlan_set trunk;
    unsigned storm_limit; /* packets a second, for each of broadcast, multicast and unknown unicast */
    size_t ecn_threshold_bytes;
    bool lldp, loop_detection; /* the kinds udp and pcap ignore both */
    bool no_engines;
};

struct parent_config {
    uint32_t ip;
    uint16_t udp_port;
    unsigned port; /* index of its uplink in `ports` */
};

struct static_mac_config {
    uint64_t mac;  /* its first byte highest */
    unsigned vlan; /* 0: that of the port's untagged frames */
    unsigned port; /* index in `ports` */
};

/* Addresses are in host byte order throughout. */
struct dataplane_config {
    char name[DATAPLANE_NAME_MAX + 1]; /* for LLDP */
    uint32_t ip;
    uint16_t udp_port; /* 0, if the only port is of kind udp: any free range. See dataplane_udp_port() */
    unsigned workers;
    int worker_nodes[DATAPLANE_WORKERS]; /* the NUMA node of each worker's CPUs, or NODE_ANY */
    bool adaptive;
    bool no_matrix; /* of traffic: see telemetry.h */
    unsigned max_connections;
    unsigned ageing_s;
    struct port_config ports[DATAPLANE_PORTS];
    unsigned port_count;
    struct parent_config parents[LIMIT_PARENTS];
    unsigned parent_count;
    struct static_mac_config static_macs[DATAPLANE_STATIC_MACS];
    unsigned static_mac_count;
};

/* The cause and the way out, as in `port "p0": no interface "eth9" (found: eth0, eth1)`. */
struct dataplane_error {
    int port;       /* index of the port at fault, so that the caller can name its line, or -1 */
    int static_mac; /* likewise */
    char text[512];
};

/* What the EAL must be started with. Virtual devices are made later, by dataplane_create(). */
struct dataplane_needs {
    size_t memory_bytes; /* of DPDK's memory, the EAL's own use included, the engines' pool not */
    size_t spare_bytes;  /* to add where that memory cannot grow, for the buffers of ports that come later */
    const char *pci[DATAPLANE_PORTS]; /* the allow list, pointing into the configuration. None: --no-pci */
    unsigned pci_count;
};

/* Checks all that can be checked without the EAL and without changing anything: limits, interfaces,
 * files, PCI drivers and privileges. */
bool dataplane_check(const struct dataplane_config *config, struct dataplane_needs *needs,
                     struct dataplane_error *error);

/* The NUMA node of a port's NIC, or NODE_ANY if it has none. Needs no EAL. */
int dataplane_port_node(const struct port_config *port);

struct dataplane;

/* Opens the ports. The configuration is copied. */
struct dataplane *dataplane_create(const struct dataplane_config *config, struct dataplane_error *error);
bool dataplane_start(struct dataplane *dataplane, struct dataplane_error *error);

/* Applies all of a changed configuration under traffic, or none of it. It takes name, ageing_s, ports and
 * static_macs, and ignores the rest. Ports are matched by name. One whose kind, device, files, MTU or address
 * changed is closed and opened again. That, adding and removing are refused for uplinks and for the kinds pci
 * and udp, with an error that asks for a restart. Not from within a handler. */
bool dataplane_reconfigure(struct dataplane *dataplane, const struct dataplane_config *config,
                           struct dataplane_error *error);

/* In place of dataplane_start(): one turn of a worker's loop, on this thread. Returns whether anything
 * arrived. */
bool dataplane_step(struct dataplane *dataplane, unsigned worker);

/* Returns when the workers have stopped. Harmless if they never started. */
void dataplane_stop(struct dataplane *dataplane);

/* Destroys the workers' hosts, closes the ports and restores their interfaces. Returns the number of mbufs
 * that never came back to their pools, which is 0 unless there is a bug. */
unsigned dataplane_destroy(struct dataplane *dataplane);

/* The clock that the workers give their hosts: CLOCK_MONOTONIC, in nanoseconds. Any thread. */
uint64_t dataplane_now(void);

/* For struct manager_config. */
uint16_t dataplane_udp_port(const struct dataplane *dataplane);
unsigned dataplane_shards(const struct dataplane *dataplane);
struct peer dataplane_parent(const struct dataplane *dataplane, unsigned index);

/* For struct manager_env. Mail keeps its order and is never lost. */
struct outlet *dataplane_outlet(struct dataplane *dataplane);
void dataplane_post(struct dataplane *dataplane, unsigned worker, const struct mail *mail);
void dataplane_use_uplinks(struct dataplane *dataplane, unsigned mask);

struct dataplane_handlers {
    void *context;
    void (*datagram)(void *context, const struct peer *from, const uint8_t *data, size_t length);
    void (*mail)(void *context, const struct mail *mail);
    void (*log)(void *context, const char *line); /* for events on ports, in later calls too. May be NULL */
    /* How many datagrams the first handler has dropped so far, so that they get a port. May be NULL. */
    uint64_t (*drops)(void *context, enum wire_drop reason);
};

/* Readable (level-triggered) while dataplane_service() has work. */
int dataplane_fd(const struct dataplane *dataplane);

/* Hands over what the workers have queued, learns and ages addresses and follows link state. Call it when the
 * descriptor is readable, and by the time that it returns. The handlers may post and send. */
uint64_t dataplane_service(struct dataplane *dataplane, const struct dataplane_handlers *handlers,
                           uint64_t now);

/* Snapshots. Each fills in item `index`, or returns false past the last. Strings last until the next
 * dataplane_service() or dataplane_reconfigure(). */

struct port_status {
    const char *name, *kind, *device;
    unsigned number; /* below DATAPLANE_PORTS, and kept through reloads */
    unsigned mtu, queues;
    bool link_up, uplink, engines;
    const char *state;        /* "forwarding", "blocked", "down" or "absent" */
    const char *state_reason; /* why it is blocked or absent; otherwise empty */
    unsigned vlan;            /* of untagged frames; 0 if they are dropped */
    const struct vlan_set *tagged;
    int node;                     /* its NIC's, or NODE_ANY */
    unsigned workers;             /* a bit for each worker that takes its bridged traffic */
    uint64_t link_changes, loops; /* how often its link went up or down, and it was blocked */
    uint64_t storm_dropped, ecn_marked;
    const char *steering;                                /* "rte_flow", "software", "socket" or "none" */
    const char *steering_reason;                         /* why that one */
    uint64_t rx_packets, rx_bytes, tx_packets, tx_bytes; /* a batched frame counts as its segments */
    uint64_t rx_missed; /* dropped by the NIC or the kernel, for lack of room */
    uint64_t tx_dropped;
    uint64_t handoffs; /* datagrams that arrived here and crossed a ring to their worker */
};

bool dataplane_port_status(struct dataplane *dataplane, unsigned index, struct port_status *status);

struct drop_status {
    const char *name, *meaning, *advice;
    uint64_t count;
    int wire_reason; /* an enum wire_drop, whose manager_drops() the caller adds, or -1 */
};

bool dataplane_drop_status(const struct dataplane *dataplane, unsigned index, struct drop_status *status);

struct mbuf_status {
    const char *name;
    unsigned buffer_bytes, total, in_use;
};

bool dataplane_mbuf_status(const struct dataplane *dataplane, unsigned index, struct mbuf_status *status);

struct fdb_status {
    uint8_t mac[6];
    const char *port;
    unsigned vlan;
    bool is_static;
    unsigned age_s; /* since the address last sent a frame; 0 if it is static */
};

/* Start with *cursor = 0, and finish before the next dataplane_service(). */
bool dataplane_fdb_status(const struct dataplane *dataplane, uint32_t *cursor, struct fdb_status *status);

/* What a neighbour said by LLDP. Each text is valid UTF-8 without control characters, and may be empty. */
struct neighbour_status {
    const char *port; /* ours */
    const char *chassis_id, *port_id, *port_description, *system_name, *system_description, *address;
    unsigned expires_s;
};

bool dataplane_neighbour_status(const struct dataplane *dataplane, unsigned index,
                                struct neighbour_status *status);

#endif
