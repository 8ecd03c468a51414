/* How many datagrams one path may have in flight, and how long to wait for their acknowledgement.
 * Owned by the path. */
#ifndef PROTO_CONGESTION_H
#define PROTO_CONGESTION_H

#include <stdbool.h>
#include <stdint.h>

struct congestion {
    unsigned window, threshold;
    unsigned growth;    /* acknowledgements counted towards the next increase */
    unsigned losses;    /* in the current round */
    unsigned before;    /* the window when the round began */
    uint64_t round_end; /* signals about packets below this belong to a round that has been paid for */
    uint64_t round_trip, variation;
};

void congestion_init(struct congestion *congestion, unsigned window);
void congestion_sample(struct congestion *congestion, uint64_t round_trip);
void congestion_grow(struct congestion *congestion, unsigned acknowledged);

/* `packet` was lost, or met congestion; `next_packet` is the first not yet sent. */
void congestion_loss(struct congestion *congestion, uint64_t packet, uint64_t next_packet);
void congestion_mark(struct congestion *congestion, uint64_t packet, uint64_t next_packet);

#endif
