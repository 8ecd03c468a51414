/* How each collective becomes stages. All ranks must come to the same chunks, so a plan depends only on what
 * they share. For the member. */
#ifndef PROTO_COLLECTIVE_PLAN_H
#define PROTO_COLLECTIVE_PLAN_H

#include "proto/member.h"

/* These two plan the operation's first stage, or the one after that which has just finished. On failure they
 * set `trouble`. */
void plan_first(struct operation *operation, const struct terms *terms, struct failure *trouble);
void plan_next(struct operation *operation, struct failure *trouble);

/* After the last stage, once no input is needed any more: moves what a rank has for itself. */
void plan_conclude(const struct operation *operation);
void plan_free(struct operation *operation);

/* The rest is shared by the files that plan. */

/* Where a rank's block lies among those that are sent to or from one root. */
struct seating {
    uint64_t first, chunks; /* its first chunk, and the stage's length */
    uint64_t packed;        /* if not 0, they travel in tiles instead, as blocks of this size */
};

/* Only the root knows the sizes, and so this. */
struct seating plan_seating(const struct stage *stage, const struct buffer_view *blocks, unsigned root);
void plan_rooted(struct operation *operation, enum direction root_way, struct seating seating);

/* The two blocks that a pair of ranks has for each other share their chunks. One of the two owns the pair,
 * and the pairs that a rank owns make its thread. */
struct pairing {
    uint64_t place;  /* of the pair with this peer, in its owner's thread */
    uint64_t thread; /* the length of the peer's own thread */
};

/* exchange.c. Sets the places of this rank's own pairs and the length of its thread. */
void exchange_own_thread(const struct stage *stage, const struct buffer_view views[DIRECTIONS],
                         struct pairing *pairings);
void exchange_equal_threads(const struct stage *stage, struct pairing *pairings);
bool exchange_owns(unsigned rank, unsigned peer, unsigned size);

/* Plans the `part`th stage of an all-to-all. */
void exchange_plan(struct stage *stage, const struct pairing *pairings, unsigned part);
void exchange_plan_packed(struct stage *stage, unsigned block);

/* sizes.c: the forms whose ranks first tell each other their sizes. */
void sizes_plan_rooted(struct operation *operation, enum direction root_way, struct failure *trouble);
void sizes_plan_exchange(struct operation *operation, struct failure *trouble);

#endif
