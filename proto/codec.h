/* Moves fields between a struct and bytes in network order. One function describes a message for both
 * directions, so its writer and its reader cannot drift apart. Past the end, or after a bad value,
 * `broken` is set and reads give zero. */
#ifndef PROTO_CODEC_H
#define PROTO_CODEC_H

#include "proto/failure.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct codec {
    const uint8_t *input; /* one of these two is set */
    uint8_t *output;
    size_t size, used;
    bool broken;
};

void codec_u8(struct codec *codec, uint8_t *value);
void codec_u16(struct codec *codec, uint16_t *value);
void codec_u32(struct codec *codec, uint32_t *value);
void codec_u64(struct codec *codec, uint64_t *value);
void codec_bytes(struct codec *codec, uint8_t *bytes, size_t size);

/* A 16-bit count that may not exceed `most`. */
void codec_count(struct codec *codec, uint16_t *count, unsigned most);

/* UTF-8 without NUL, after its 16-bit length. `size` includes the terminator. */
void codec_text(struct codec *codec, char *text, size_t size);
void codec_failure(struct codec *codec, struct failure *failure);

static inline void codec_require(struct codec *codec, bool condition)
{
    codec->broken |= !condition;
}

#endif
