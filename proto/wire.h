/* The header of every datagram. docs/protocol.md describes the fields and what follows them. */
#ifndef PROTO_WIRE_H
#define PROTO_WIRE_H

#include "proto/io.h"
#include "proto/limits.h"

#include <endian.h>
#include <stddef.h>
#include <string.h>

enum {
    WIRE_VERSION = 0xB1,   /* the high half tells the protocol from stray text, the low half counts */
    WIRE_IP_UDP_SIZE = 28, /* what IPv4 and UDP add */
    WIRE_TRAILER_SIZE = 16,
    WIRE_CHUNK_ALIGN = 32,
};

enum wire_kind {
    WIRE_HELLO = 1, /* handshake, without a connection */
    WIRE_CHALLENGE,
    WIRE_CONNECT,
    WIRE_WELCOME,
    WIRE_REFUSE,
    WIRE_RESET, /* "I do not know this connection" */
    WIRE_BYE,
    WIRE_ACK,  /* selective acknowledgement, probe or keep-alive; not itself acknowledged */
    WIRE_DATA, /* from here on each takes a sequence number and is delivered exactly once */
    WIRE_NOTE, /* a stream's mark and credit, when no data carries them */
    WIRE_VOID, /* stands in for lost data that is no longer needed */
};

enum wire_flag {
    WIRE_ACK_NOW = 0x10,   /* the sender waits for an acknowledgement */
    WIRE_SEEK_LEAF = 0x10, /* in a HELLO: the first switch on the way should answer */
    WIRE_LATE_ACK = 0x20,  /* a timer sent this, so it says nothing about the round trip */
    WIRE_ECN_ECHO = 0x40,
    WIRE_TRAILER = 0x80, /* the payload is encrypted, and its tag ends the datagram */
    WIRE_KIND_MASK = 0x0F,
};

/* In host byte order. The four words are laid out so that the next datagram of a burst differs from
 * this one by a constant. */
struct wire_header {
    uint8_t kind, flags;
    uint16_t slot; /* the receiver's index of the connection */
    uint32_t tag;  /* the connection's incarnation */

    uint64_t packet; /* 48 bits, fresh for every transmission */
    uint16_t sequence;

    uint32_t stream; /* one epoch of one group on this connection */
    uint16_t code;   /* the engine's own */
    uint16_t offset; /* place in the stream */

    uint32_t mark;   /* upwards: results received. Downwards: stable */
    uint16_t credit; /* counted from mark. Upwards: work queued. Downwards: room */
    uint16_t ack;    /* every sequence number below this has arrived */
};

static inline uint64_t wire_load_word(const uint8_t *header, size_t index)
{
    uint64_t word;
    memcpy(&word, header + 8 * index, sizeof word);
    return be64toh(word);
}

static inline void wire_store_word(uint8_t *header, size_t index, uint64_t word)
{
    word = htobe64(word);
    memcpy(header + 8 * index, &word, sizeof word);
}

static inline void wire_encode(uint8_t *out, const struct wire_header *h)
{
    wire_store_word(out, 0,
                    (uint64_t)WIRE_VERSION << 56 | (uint64_t)(h->kind | h->flags) << 48 |
                        (uint64_t)h->slot << 32 | h->tag);
    wire_store_word(out, 1, h->packet << 16 | h->sequence);
    wire_store_word(out, 2, (uint64_t)h->stream << 32 | (uint64_t)h->code << 16 | h->offset);
    wire_store_word(out, 3, (uint64_t)h->mark << 32 | (uint64_t)h->credit << 16 | h->ack);
}

static inline struct wire_header wire_decode(const uint8_t *in)
{
    uint64_t connection = wire_load_word(in, 0), numbers = wire_load_word(in, 1);
    uint64_t place = wire_load_word(in, 2), marks = wire_load_word(in, 3);

    return (struct wire_header){
        .kind = in[1] & WIRE_KIND_MASK,
        .flags = in[1] & ~WIRE_KIND_MASK,
        .slot = (uint16_t)(connection >> 32),
        .tag = (uint32_t)connection,
        .packet = numbers >> 16,
        .sequence = (uint16_t)numbers,
        .stream = (uint32_t)(place >> 32),
        .code = (uint16_t)(place >> 16),
        .offset = (uint16_t)place,
        .mark = (uint32_t)(marks >> 32),
        .credit = (uint16_t)(marks >> 16),
        .ack = (uint16_t)marks,
    };
}

/* Whether a UDP payload on its way to another switch's control port is a client looking for its leaf. */
static inline bool wire_seeks_leaf(const uint8_t *data, size_t length)
{
    return length >= WIRE_HEADER_SIZE && data[0] == WIRE_VERSION && data[1] == (WIRE_HELLO | WIRE_SEEK_LEAF);
}

/* Whether a port may take a payload's address for its content. Encrypted ones all pass through one buffer. */
static inline bool wire_is_shareable(const struct outgoing *datagram)
{
    return datagram->length >= OUTLET_SHARED_MIN && !(datagram->header[1] & WIRE_TRAILER);
}

/* Payload bytes of a full datagram. */
static inline unsigned wire_chunk_size(unsigned mtu)
{
    return (mtu - WIRE_IP_UDP_SIZE - WIRE_HEADER_SIZE) / WIRE_CHUNK_ALIGN * WIRE_CHUNK_ALIGN;
}

/* Full datagrams in a burst. */
static inline unsigned wire_burst_size(unsigned chunk_size)
{
    unsigned count = LIMIT_BURST_BYTES / (WIRE_HEADER_SIZE + chunk_size);
    return count < LIMIT_BURST ? count : LIMIT_BURST;
}

#endif
