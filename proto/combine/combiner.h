/* One rank's side of a combine: it packs records into its lanes, and reads those of its partition. A session
 * drives it through a membership. One thread at a time. */
#ifndef PROTO_COMBINE_COMBINER_H
#define PROTO_COMBINE_COMBINER_H

#include "proto/combine/duct.h"
#include "proto/message.h"

enum {
    COMBINER_BY_HASH = -1
};

struct combiner_lane {
    struct duct duct;
    struct combiner *combiner;
    uint64_t reading; /* the chunk, from duct.consumed on, and the byte in it */
    unsigned read_at;
    bool end_sent, end_read;
};

/* A record with a long key, while its pieces arrive. */
struct assembly {
    uint8_t *bytes;
    size_t size;
};

/* The caller fills the first two fields and zeroes the rest. */
struct combiner {
    struct recipe recipe;
    /* Optional. Called when combiner_next() may have more; it may read, but not call into the session. */
    void (*arrived)(struct combiner *combiner);

    unsigned rank, size, lane_count, next_lane;
    struct failure *trouble; /* where it says why it cannot go on */
    struct combiner_lane *lanes;
    struct stock stock;
    uint8_t *sheets;
    bool running, finishing, done_sent;

    uint64_t *sent_to; /* by receiver */
    unsigned tallied;
    uint64_t records_sent;

    struct assembly *assemblies; /* by sender */
    uint8_t *assembled;          /* the long key that was last handed out */
    unsigned ends_read;
    bool complete; /* it has read all its records, and the counts agree */
    uint64_t records_received, bytes_received, records_due, records_merged;
};

/* combiner.c, for the session. On failure combiner_start() sets `trouble`. */
void combiner_start(struct combiner *combiner, const struct seal *seal, struct path *const *paths);
void combiner_stop(struct combiner *combiner);

/* Whether the whole tree has stood, so that records may have moved. Until then another epoch can begin. */
bool combiner_begun(const struct combiner *combiner);

/* After its membership is over. */
void combiner_free(struct combiner *combiner);

/* send.c. Sending needs a combiner that has begun. */
unsigned combiner_receiver_of(const struct recipe *recipe, const void *key, size_t key_size);

/* `values` needs no alignment. False, with nothing sent, if it has to wait for room or has stopped. */
bool combiner_put(struct combiner *combiner, const void *key, size_t key_size, const void *values,
                  int receiver);

/* What is left to say goes out as there is room. */
void combiner_finish(struct combiner *combiner);
void combiner_pump(struct combiner *combiner);

/* In all lanes so far: chunks that have been filled, chunks that the switch has taken, and bytes. */
uint64_t combiner_chunks(const struct combiner *combiner);
uint64_t combiner_freed(const struct combiner *combiner);
uint64_t combiner_bytes_sent(const struct combiner *combiner);

/* receive.c. Gives the next record, with its values in record->values, which has room for ITEM_NUMBERS at
 * least. Keys last until combiner_release(), which makes room for more and says whether it has new
 * credit to send. False if there is no record for now; after a long key there is none before a release. */
bool combiner_next(struct combiner *combiner, struct item *record);
bool combiner_release(struct combiner *combiner);
bool combiner_readable(const struct combiner *combiner);

/* Sets `trouble`. */
void combiner_refuse(struct combiner *combiner);

#endif
