/* Runs programs' transparent handlers on bridged UDP traffic, and their timers. A matching frame goes to the
 * worker that owns the program: by an rte_flow rule where the port takes one, and otherwise by a ring. */
#ifndef DATAPLANE_INTERCEPT_H
#define DATAPLANE_INTERCEPT_H

#include "dataplane/engine/program.h"
#include "dataplane/port/frame.h"

#include <netinet/in.h>

enum {
    INTERCEPT_MATCHES = PROGRAMS_MAX * TRIB_PROGRAM_MATCHES_MAX
};

/* A datagram's way, by which others can follow it or come back. */
struct trail {
    uint64_t source_mac, destination_mac;
    struct trib_address from, to; /* `to.port` is 0 while there has been no datagram */
    uint16_t tci;
    uint8_t arrival, tos;
};

/* One program on its worker. The control thread fills it in before it publishes it. */
struct interceptor {
    _Alignas(RTE_CACHE_LINE_SIZE) struct program *program; /* NULL while the place is free */
    struct worker *worker;
    atomic_bool closing, closed; /* the control thread asks for the last flush, and the worker has done it */

    _Alignas(RTE_CACHE_LINE_SIZE) struct program_wire wire;
    struct trail trails[TRIB_PROGRAM_MATCHES_MAX]; /* of the last datagram that each match absorbed */
    const struct trail *in_hand;                   /* while the handler runs */
    unsigned match_in_hand;
    bool holding; /* it has absorbed something since its last whole flush */
    uint16_t next_id;
};

struct intercept_match {
    struct trib_address server;
    unsigned index; /* among its program's */
    unsigned worker;
    struct interceptor *interceptor;
};

/* Part of the workers' rules. */
struct intercept_rules {
    unsigned match_count, interceptor_count;
    struct intercept_match matches[INTERCEPT_MATCHES];
    struct interceptor *interceptors[PROGRAMS_MAX];
};

struct interception {
    struct program_table table;
    struct interceptor interceptors[PROGRAMS_MAX];
    struct intercept_rules books[2]; /* in turn */
    uint64_t version;
    const struct intercept_rules *rules; /* NULL while no program has a transparent handler or a timer */
};

static inline bool is_later_fragment(const uint8_t *ip)
{
    return load16(ip + IP4_FRAGMENT) & IP4_FRAGMENT_MASK >> 1;
}

/* For a frame that may still have its tag. Fragments after the first have no port and match by their address,
 * so that they keep their place among the datagrams that cross a ring. */
static inline const struct intercept_match *intercept_match(const struct intercept_rules *rules,
                                                            const struct rte_mbuf *frame)
{
    const uint8_t *data = frame_data(frame);
    unsigned start = load16(data + ETH_TYPE) == TYPE_VLAN ? ETH_SIZE + VLAN_SIZE : ETH_SIZE;
    const uint8_t *ip = data + start;

    if (frame->pkt_len < start + IP4_SIZE || load16(ip - 2) != TYPE_IPV4 || ip[IP4_PROTOCOL] != IPPROTO_UDP)
        return NULL;

    bool portless = is_later_fragment(ip);
    if (!portless && frame->pkt_len < start + ip4_header_size(ip) + UDP_SIZE)
        return NULL;

    uint16_t port = portless ? 0 : load16(ip + ip4_header_size(ip) + UDP_DESTINATION);
    for (const struct intercept_match *match = rules->matches; match < rules->matches + rules->match_count;
         match++)
        if ((portless || match->server.port == port) &&
            (!match->server.ip || match->server.ip == load32(ip + IP4_DESTINATION)))
            return match;
    return NULL;
}

struct queue;

/* On a worker whose rules have `intercept`. The first is true if it has taken the untagged frame over, and
 * the second brings a deadline forward to the next timer. */
bool intercept_frame(struct queue *queue, struct worker *worker, struct rte_mbuf *frame);
uint64_t intercept_tend(struct worker *worker, uint64_t deadline);

/* Takes a PARCEL_MATCHED. */
void intercept_handed_over(struct worker *worker, struct rte_mbuf *frame, unsigned port);

/* For the control thread. */
void interceptor_init(struct interceptor *interceptor, struct program *program, struct worker *worker);

/* Brings every port's rte_flow rules up to date. Control thread only. */
void intercept_steer(struct dataplane *dataplane);

#endif
