/* A collective call as it appears in a stream: the code in each datagram's header, and the descriptor
 * that opens the first. Ranks that disagree about a call meet in that datagram. Any thread. */
#ifndef PROTO_CALL_H
#define PROTO_CALL_H

#include <stdbool.h>
#include <stdint.h>

enum collective_trait {
    TRAIT_REDUCES = 1,
    TRAIT_ROOTED = 2,
    TRAIT_VARIES = 4, /* each rank has a size of its own */
};

/* X(identifier, number on the wire, name, traits) */
#define COLLECTIVES(X)                                                     \
    X(BARRIER, 1, "barrier", 0)                                            \
    X(ALLREDUCE, 2, "allreduce", TRAIT_REDUCES)                            \
    X(REDUCE, 3, "reduce", TRAIT_REDUCES | TRAIT_ROOTED)                   \
    X(REDUCE_SCATTER, 4, "reduce_scatter", TRAIT_REDUCES)                  \
    X(REDUCE_SCATTERV, 5, "reduce_scatterv", TRAIT_REDUCES | TRAIT_VARIES) \
    X(BROADCAST, 6, "broadcast", TRAIT_ROOTED)                             \
    X(GATHER, 7, "gather", TRAIT_ROOTED)                                   \
    X(GATHERV, 8, "gatherv", TRAIT_ROOTED | TRAIT_VARIES)                  \
    X(SCATTER, 9, "scatter", TRAIT_ROOTED)                                 \
    X(SCATTERV, 10, "scatterv", TRAIT_ROOTED | TRAIT_VARIES)               \
    X(ALLGATHER, 11, "allgather", 0)                                       \
    X(ALLGATHERV, 12, "allgatherv", TRAIT_VARIES)                          \
    X(ALLTOALL, 13, "alltoall", 0)                                         \
    X(ALLTOALLV, 14, "alltoallv", TRAIT_VARIES)

enum collective {
#define X(identifier, number, name, traits) COLLECTIVE_##identifier = (number),
    COLLECTIVES(X)
#undef X
    COLLECTIVE_END
};

enum {
    CALL_DESCRIPTOR_SIZE = 16,
    CALL_TEXT_SIZE = 144,
};

/* A chunk's code says what the switches do with it. */
enum chunk_code {
    CODE_OPENS = 0x8000, /* the payload begins with a descriptor; every rank sends it and gets an answer */

    CODE_KIND = 0x6000,
    CODE_FOLD = 0x0000,      /* every rank sends it, and the low bits name the reducer */
    CODE_TILE = 0x2000,      /* small blocks of several ranks, folded if the low bits name a reducer */
    CODE_TO_ONE = 0x4000,    /* for the rank that the low bits name */
    CODE_TO_OTHERS = 0x6000, /* for every rank but its sender */

    CODE_DECLINES = 0x1000, /* in a fold: the sender does not want the result */
    CODE_LOW = 0x0FFF,
};

struct call {
    uint8_t collective, type, op; /* type and op are 0 unless it reduces */
    /* Of one rank's block: elements if it reduces, else bytes. It is this rank's own in a gatherv or
     * scatterv, and 0 in the other forms that vary. */
    uint64_t count;
    uint16_t root; /* 0 unless it is rooted */
};

/* NULL or 0 for a number that names nothing. */
const char *collective_name(unsigned collective);
unsigned collective_traits(unsigned collective);

/* 0 unless it reduces. */
static inline uint16_t call_code(const struct call *call)
{
    return (uint16_t)(call->type << 8 | call->op);
}

static inline unsigned call_code_type(uint16_t code)
{
    return (code & CODE_LOW) >> 8;
}

static inline unsigned call_code_op(uint16_t code)
{
    return code & 0xFF;
}

/* Writes what all ranks must agree on. */
void call_write(const struct call *call, unsigned stage, uint8_t descriptor[CALL_DESCRIPTOR_SIZE]);

/* 0 only for an operation's first. */
static inline unsigned call_stage(const uint8_t descriptor[CALL_DESCRIPTOR_SIZE])
{
    return descriptor[3];
}

/* Adds what stands for the sizes of an allgatherv or reduce_scatterv, which every rank knows. */
void call_write_sizes(uint64_t total, uint64_t digest, uint8_t descriptor[CALL_DESCRIPTOR_SIZE]);

struct operator_set;

/* Such as "barrier", "allreduce(sum, 10 x f32)" or "gather(8 bytes, root 0)". */
const char *call_text(char out[CALL_TEXT_SIZE], const uint8_t descriptor[CALL_DESCRIPTOR_SIZE],
                      const struct operator_set *operators);

#endif
