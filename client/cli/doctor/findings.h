/* Judges what `trib doctor` saw, and words each finding with its fix. It looks at nothing itself. Any thread.
 */
#ifndef CLIENT_CLI_DOCTOR_FINDINGS_H
#define CLIENT_CLI_DOCTOR_FINDINGS_H

#include "trib.h"

#include <linux/ethtool.h>
#include <net/if.h>
#include <stdbool.h>
#include <stdio.h>

/* X(ethtool's name for it, the ioctl that reads it, the word that sets it) */
#define OFFLOADS(X)                                        \
    X("tx-checksumming", ETHTOOL_GTXCSUM, "tx")            \
    X("generic-segmentation-offload", ETHTOOL_GGSO, "gso") \
    X("generic-receive-offload", ETHTOOL_GGRO, "gro")

enum {
    OFFLOAD_COUNT = 3,
};

enum offload_state {
    OFFLOAD_UNKNOWN,
    OFFLOAD_OFF,
    OFFLOAD_ON,
};

struct observations {
    trib_client_info info;
    char interface[IF_NAMESIZE]; /* empty: not found */
    bool loopback, veth;
    enum offload_state offloads[OFFLOAD_COUNT];
    bool buffer_limited_by_user, offload_disabled_by_user; /* TRIB_SOCKET_BUFFER, TRIB_UDP_OFFLOAD */
};

enum verdict {
    VERDICT_OK,
    VERDICT_SLOW,
    VERDICT_FAILED,
};

void finding(FILE *out, enum verdict verdict, const char *topic, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
void finding_fix(FILE *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Prints the findings on MTU, socket buffers and offloads. */
void findings_print(FILE *out, const struct observations *seen);

#endif
