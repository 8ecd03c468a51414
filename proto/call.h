/* A collective call as it appears in a stream: the code in each datagram's header, and the descriptor
 * that opens the first. Ranks that disagree about a call meet in that datagram. Any thread. */
#ifndef PROTO_CALL_H
#define PROTO_CALL_H

#include <stdbool.h>
#include <stdint.h>

enum collective {
    COLLECTIVE_BARRIER = 1,
    COLLECTIVE_ALLREDUCE
};

enum {
    CALL_DESCRIPTOR_SIZE = 16,
    CALL_OPENS = 0x8000, /* in a code: the payload begins with a descriptor */
    CALL_TEXT_SIZE = 80,
};

struct call {
    uint8_t collective, type, op; /* a barrier has type and op 0 */
    uint64_t count;
};

static inline uint16_t call_code(const struct call *call)
{
    return (uint16_t)(call->type << 8 | call->op);
}

static inline unsigned call_code_type(uint16_t code)
{
    return (code & ~CALL_OPENS) >> 8;
}

static inline unsigned call_code_op(uint16_t code)
{
    return code & 0xFF;
}

void call_write(const struct call *call, uint8_t descriptor[CALL_DESCRIPTOR_SIZE]);

/* "barrier" or "allreduce(sum, 10 x f32)". */
const char *call_text(char out[CALL_TEXT_SIZE], const uint8_t descriptor[CALL_DESCRIPTOR_SIZE]);

#endif
