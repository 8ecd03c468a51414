#include "dataplane/port/share.h"

static void let_go(struct shared_payload *slot)
{
    /* The last spare goes back through the ordinary call, which frees the mbuf if the frames are gone. */
    rte_mbuf_refcnt_update(slot->copy, (int16_t)(1 - slot->spare_references));
    rte_pktmbuf_free_seg(slot->copy);
    *slot = (struct shared_payload){0};
}

bool share_fill(struct share *share, struct shared_payload *slot, const struct pools *pools,
                const struct outgoing *datagram)
{
    struct rte_mbuf *copy = rte_pktmbuf_alloc(pools->of[POOL_FRAMES]);

    if (!copy)
        return false;
    if (slot->copy)
        let_go(slot);
    else
        share->used[share->used_count++] = (uint16_t)(slot - share->slots);
    memcpy(frame_data(copy), datagram->payload, datagram->length);
    frame_set_length(copy, datagram->length);
    rte_mbuf_refcnt_set(copy, SHARE_REFERENCES);
    *slot = (struct shared_payload){
        .source = datagram->payload,
        .copy = copy,
        .length = datagram->length,
        .spare_references = SHARE_REFERENCES,
    };
    return true;
}

void share_release(struct share *share)
{
    pack_forget(&share->pack);
    while (share->used_count)
        let_go(&share->slots[share->used[--share->used_count]]);
}
