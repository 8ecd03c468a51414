#include "proto/codec.h"

#include "proto/text.h"

#include <string.h>

static uint64_t number(struct codec *codec, uint64_t value, size_t size)
{
    codec_require(codec, size <= codec->size - codec->used);
    if (codec->broken)
        return codec->input ? 0 : value;
    if (codec->input)
        value = 0;
    for (size_t shift = 8 * size; shift > 0; codec->used++) {
        shift -= 8;
        if (codec->input)
            value |= (uint64_t)codec->input[codec->used] << shift;
        else
            codec->output[codec->used] = (uint8_t)(value >> shift);
    }
    return value;
}

void codec_u8(struct codec *codec, uint8_t *value)
{
    *value = (uint8_t)number(codec, *value, sizeof *value);
}

void codec_u16(struct codec *codec, uint16_t *value)
{
    *value = (uint16_t)number(codec, *value, sizeof *value);
}

void codec_u32(struct codec *codec, uint32_t *value)
{
    *value = (uint32_t)number(codec, *value, sizeof *value);
}

void codec_u64(struct codec *codec, uint64_t *value)
{
    *value = number(codec, *value, sizeof *value);
}

void codec_bytes(struct codec *codec, uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        codec_u8(codec, &bytes[i]);
}

void codec_count(struct codec *codec, uint16_t *count, unsigned most)
{
    codec_u16(codec, count);
    if (*count > most) {
        codec->broken = true;
        *count = 0;
    }
}

void codec_text(struct codec *codec, char *text, size_t size)
{
    uint16_t length = (uint16_t)strnlen(text, size - 1);

    codec_count(codec, &length, size - 1);
    codec_bytes(codec, (uint8_t *)text, length);
    text[length] = '\0';
    codec_require(codec, strlen(text) == length && text_is_utf8(text));
}

void codec_failure(struct codec *codec, struct failure *failure)
{
    uint8_t fault = failure->fault;

    codec_u8(codec, &fault);
    codec_text(codec, failure->text, sizeof failure->text);
    /* A later release may have more causes, and its text still explains them. */
    if (fault != FAULT_NONE && fault != FAULT_FULL && (fault < FAULT_SYSTEM || fault > FAULT_RANK_LEFT))
        fault = FAULT_REFUSED;
    if (codec->input)
        *failure = failure_of(fault, "%s", failure->text);
}
