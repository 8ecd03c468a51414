/* What tribd and tribctl agree on: where control sockets lie and what may be asked. A client sends one
 * line, {"noun": ..., "verb": ...}, and reads {"result": [...]} or {"error": "..."} up to the end of the
 * stream. Any thread. */
#ifndef CONTROL_COMMON_CHANNEL_H
#define CONTROL_COMMON_CHANNEL_H

#include "control/common/text.h"

#include <jansson.h>

#define CHANNEL_DEFAULT_PATH "/run/tributary/tribd.sock"
#define CHANNEL_LOCAL_NAME "local"

enum {
    CHANNEL_PATH_MAX = 107, /* what a sockaddr_un holds */
    CHANNEL_REQUEST_MAX = 4096,
};

/* X(noun, what `show` lists) */
#define CHANNEL_NOUNS(X)                                                    \
    X(switch, "name, version, address, mode, workers and uptime")           \
    X(config, "every setting in force, and whether a reload can change it") \
    X(port, "ports, their counters and how packets are steered")            \
    X(link, "why ports are blocked, their workers, storms and ECN marks")   \
    X(vlan, "the VLANs that each port carries")                             \
    X(lldp, "the neighbour on each port")                                   \
    X(fdb, "the MAC addresses that the bridge has learnt or was given")     \
    X(drop, "dropped packets, by reason")                                   \
    X(group, "groups, their progress and the ranks they wait for")          \
    X(tree, "each group's parent and children at this switch")              \
    X(pool, "engine memory, by tenant")                                     \
    X(space, "spaces, their homes and how much is in them")                 \
    X(sequence, "sequences and their last numbers (1000 at most)")          \
    X(topic, "topics, their history and subscribers (1000 at most)")        \
    X(lock, "locks that are held or waited for (1000 at most)")             \
    X(key, "keys, their sizes and expiry (1000 at most)")                   \
    X(state, "the state directory, its size and its commits")               \
    X(connection, "the clients and switches connected to this one")

/* The folder of this user's `tribd --local` sockets. */
struct phrase channel_local_folder(void);

/* Whether it is a real folder that only this user can enter. */
bool channel_folder_is_private(const char *folder);

/* A connected socket on which no call waits longer than the timeout, or -1 with errno. */
int channel_connect(const char *path, int timeout_ms);

/* The reply, or NULL with errno: EAGAIN after the timeout, EPROTO for anything but a whole reply. */
json_t *channel_ask(int fd, const char *noun, const char *verb);

#endif
