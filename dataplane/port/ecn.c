#include "dataplane/port/ecn.h"

#include "dataplane/port/checksum.h"

enum {
    IP6_ECN_SHIFT = 4 /* within the header's second byte */
};

static bool takes_mark(unsigned bits)
{
    return (bits & ECN_CONGESTED) != 0 && (bits & ECN_CONGESTED) != ECN_CONGESTED;
}

/* The checksum is adjusted, not made anew, so that a damaged header stays damaged. */
static void mark_ip4(uint8_t *ip)
{
    uint64_t sum = (uint16_t)~load16(ip + IP4_CHECKSUM) + (uint64_t)(~ip[IP4_TOS] & ECN_CONGESTED);

    ip[IP4_TOS] |= ECN_CONGESTED;
    store16(ip + IP4_CHECKSUM, (uint16_t)~checksum_fold(sum));
}

bool ecn_mark(uint8_t *data, unsigned length)
{
    unsigned start = ETH_SIZE;

    if (length < ETH_SIZE_MAX + IP4_SIZE)
        return false;
    while (start < ETH_SIZE_MAX && type_is_vlan(load16(data + start - 2)))
        start += VLAN_SIZE;

    uint8_t *ip = data + start;
    if (load16(ip - 2) == TYPE_IPV4 && takes_mark(ip[IP4_TOS]))
        mark_ip4(ip);
    else if (load16(ip - 2) == TYPE_IPV6 && takes_mark(ip[1] >> IP6_ECN_SHIFT))
        ip[1] |= ECN_CONGESTED << IP6_ECN_SHIFT;
    else
        return false;
    return true;
}

void ecn_mark_frames(struct queue *queue, struct rte_mbuf **frames, unsigned count)
{
    struct traffic marked = {0};

    for (unsigned i = 0; i < count; i++)
        if (rte_mbuf_refcnt_read(frames[i]) == 1 && ecn_mark(frame_data(frames[i]), frames[i]->data_len))
            traffic_add(&marked, frames[i]);
    counter_add(&queue->counters.ecn_marked, marked.packets);
}
