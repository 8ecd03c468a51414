/* Payloads that go to several receivers: each is copied to an mbuf and summed once, and that mbuf then ends
 * all of their frames. One worker owns each struct share. */
#ifndef DATAPLANE_PORT_SHARE_H
#define DATAPLANE_PORT_SHARE_H

#include "dataplane/port/frame.h"
#include "proto/pack.h"

enum {
    SHARE_SLOTS = 512,
    SHARE_STRIDE = 1024, /* no more than a full payload, so that neighbours in memory get different slots */
    /* A copy starts with this many references and gives back the unused ones, to save an atomic add per
     * frame. */
    SHARE_REFERENCES = 16384,
};

struct shared_payload {
    const void *source;
    struct rte_mbuf *copy;
    uint16_t length;
    uint16_t spare_references;
    uint16_t sum; /* folded; 0 until someone needs it */
};

struct share {
    struct pack pack; /* for ports that hand whole bursts to the kernel */
    unsigned used_count;
    uint16_t used[SHARE_SLOTS];
    struct shared_payload slots[SHARE_SLOTS];
};

bool share_fill(struct share *share, struct shared_payload *slot, const struct pools *pools,
                const struct outgoing *datagram);

/* The copy of a datagram's payload, with one reference for the caller. NULL if no mbuf is free. */
static inline struct shared_payload *share_take(struct share *share, const struct pools *pools,
                                                const struct outgoing *datagram)
{
    struct shared_payload *slot = &share->slots[(uintptr_t)datagram->payload / SHARE_STRIDE % SHARE_SLOTS];
    bool ready =
        slot->source == datagram->payload && slot->length == datagram->length && slot->spare_references > 1;

    if (!ready && !share_fill(share, slot, pools, datagram))
        return NULL;
    slot->spare_references--;
    return slot;
}

/* Forgets every payload. Call it before the bytes behind their pointers can change. */
void share_release(struct share *share);

#endif
