/* Builds the blocks of a pcapng file in a buffer, which the caller empties. DPDK's writer knows only ethdevs,
 * and libpcap writes no pcapng. */
#ifndef CONTROL_CTL_PCAPNG_H
#define CONTROL_CTL_PCAPNG_H

#include "dataplane/mirror/ring.h"

enum {
    PCAPNG_BLOCK_MAX = 2 * MIRROR_SNAP_MAX,
    PCAPNG_TEXT_MAX = 16384, /* a longer text is left out */
};

/* Each call needs room for PCAPNG_BLOCK_MAX bytes. */
struct pcapng {
    size_t length;
    uint8_t bytes[4 * PCAPNG_BLOCK_MAX];
};

static inline bool pcapng_is_full(const struct pcapng *out)
{
    return sizeof out->bytes - out->length < PCAPNG_BLOCK_MAX;
}

/* Ethernet, with times in nanoseconds. They are numbered from 0 as they are written. */
struct pcapng_interface {
    const char *name, *description;
    const char *filter; /* may be empty */
    unsigned snap;
};

void pcapng_section(struct pcapng *out, const char *application);
void pcapng_interface(struct pcapng *out, const struct pcapng_interface *interface);
void pcapng_packet(struct pcapng *out, unsigned interface, const struct mirror_record *record);
void pcapng_statistics(struct pcapng *out, unsigned interface, uint64_t time, uint64_t lost);

#endif
