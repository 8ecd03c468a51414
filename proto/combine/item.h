/* What a combine's chunks hold, and its bytes. docs/combine-protocol.md describes them. Any thread. */
#ifndef PROTO_COMBINE_ITEM_H
#define PROTO_COMBINE_ITEM_H

#include "proto/combine/recipe.h"
#include "proto/short_copy.h"

#include <endian.h>
#include <stddef.h>

/* An item's first byte. Up to ITEM_KEY_MAX it opens a record, and is the size of its key. */
enum item_head {
    ITEM_KEY_MAX = 250,
    ITEM_PIECE, /* of a record with a longer key. Numbers: twice the sender, plus 1 in the last; its bytes */
    ITEM_TALLY, /* numbers: records sent to the receiver; how many of them were merged away */
    ITEM_END,   /* no more records or tallies come this way */
    ITEM_DONE,  /* up: every receiver below has all its records */
    ITEM_PAD,   /* the rest of the chunk means nothing */
};

enum {
    ITEM_LONG_KEY_MAX = 65535,
    ITEM_NUMBER_MAX = 9, /* bytes */
    ITEM_FRAME_MAX = 3,  /* the head and the receiver */
    ITEM_NUMBERS = 2,    /* in what is not a record */
    ITEM_SIZE_MAX = ITEM_FRAME_MAX + ITEM_KEY_MAX + RECIPE_WORDS_MAX * ITEM_NUMBER_MAX,
    ITEM_SLACK = 8, /* a writer may touch this much after its item */
};

struct item {
    const uint8_t *key; /* or a piece's bytes */
    uint64_t *values;   /* or its ITEM_NUMBERS numbers */
    uint32_t key_size;
    uint16_t receiver;
    uint8_t head;
};

/* How one direction of a link names receivers. */
struct addressing {
    bool spelled; /* if not, every item is for `only` */
    uint16_t only;
};

/* The first byte's trailing zeros count the bytes that follow it, so neither side needs a loop. */
static inline uint8_t *number_write(uint8_t *out, uint64_t number)
{
    unsigned more = (63 - __builtin_clzll(number | 1)) / 7;

    if (more >= 8)
        *out++ = 0;
    uint64_t word = htole64(more >= 8 ? number : (2 * number + 1) << more);
    memcpy(out, &word, sizeof word);
    return out + (more >= 8 ? 8 : more + 1);
}

/* NULL if it does not end by `end`. */
static inline const uint8_t *number_read(const uint8_t *in, const uint8_t *end, uint64_t *number)
{
    uint64_t word = 0;

    if (__builtin_expect(end - in < ITEM_NUMBER_MAX, false)) {
        if (in >= end || __builtin_ctz(*in | 0x100) >= end - in)
            return NULL;
        for (unsigned i = 0; i < end - in; i++)
            word |= (uint64_t)in[i] << 8 * i;
    } else {
        memcpy(&word, in, sizeof word);
        word = le64toh(word);
        if (!(uint8_t)word) {
            memcpy(&word, in + 1, sizeof word);
            *number = le64toh(word);
            return in + ITEM_NUMBER_MAX;
        }
    }
    unsigned size = __builtin_ctzll(word) + 1;
    *number = word << (64 - 8 * size) >> (64 - 7 * size);
    return in + size;
}

/* Integers near zero, and doubles with few significant bits, become small numbers. */
static inline uint8_t *values_write(uint8_t *out, const struct recipe *recipe, const uint64_t *values)
{
    /* The analyser cannot see that the caller filled `values` by this same recipe. */
    // NOLINTBEGIN(clang-analyzer-core.*)
    for (unsigned i = 0, count = recipe->field_count; i < count; i++)
        out = number_write(out, field_is_double(recipe->fields[i]) ? __builtin_bswap64(values[i])
                                                                   : values[i] << 1 ^ -(values[i] >> 63));
    // NOLINTEND(clang-analyzer-core.*)
    return out;
}

static inline const uint8_t *values_read(const uint8_t *in, const uint8_t *end, const struct recipe *recipe,
                                         uint64_t *values)
{
    for (unsigned i = 0, count = recipe->field_count; i < count; i++) {
        uint64_t number;

        if (!(in = number_read(in, end, &number)))
            return NULL;
        values[i] =
            field_is_double(recipe->fields[i]) ? __builtin_bswap64(number) : number >> 1 ^ -(number & 1);
    }
    return in;
}

/* Most keys are so short that a call of memcmp() would cost more than the work. */
static inline bool key_equal(const uint8_t *a, const uint8_t *b, size_t size)
{
    if (size > 16)
        return !memcmp(a, b, size);
    if (size >= 8)
        return !memcmp(a, b, 8) && !memcmp(a + size - 8, b + size - 8, 8);
    if (size >= 4)
        return !memcmp(a, b, 4) && !memcmp(a + size - 4, b + size - 4, 4);
    return !size || (a[0] == b[0] && a[size / 2] == b[size / 2] && a[size - 1] == b[size - 1]);
}

static inline size_t item_size_bound(const struct item *item, const struct recipe *recipe)
{
    return ITEM_FRAME_MAX + item->key_size +
           ITEM_NUMBER_MAX * (item->head <= ITEM_KEY_MAX ? recipe->field_count : ITEM_NUMBERS);
}

static inline uint8_t *item_write(uint8_t *out, const struct item *item, const struct recipe *recipe,
                                  struct addressing addressing)
{
    bool record = item->head <= ITEM_KEY_MAX;

    *out++ = item->head;
    if (addressing.spelled)
        out = number_write(out, item->receiver);
    if (!record)
        out = number_write(number_write(out, item->values[0]), item->values[1]);
    short_copy(out, item->key, item->key_size);
    out += item->key_size;
    return record ? values_write(out, recipe, item->values) : out;
}

/* Reads one that is not ITEM_PAD, with its values or numbers into item->values. NULL if it is not valid. */
static inline const uint8_t *item_read(const uint8_t *in, const uint8_t *end, struct item *item,
                                       const struct recipe *recipe, struct addressing addressing)
{
    uint8_t head = *in++;
    uint64_t receiver = addressing.only, size = head;

    if (addressing.spelled && (!(in = number_read(in, end, &receiver)) || receiver >= recipe->receivers))
        return NULL;
    if (__builtin_expect(head > ITEM_KEY_MAX, false)) {
        if (!(in = number_read(in, end, &item->values[0])) || !(in = number_read(in, end, &item->values[1])))
            return NULL;
        size = head == ITEM_PIECE ? item->values[1] : 0;
        if (size > ITEM_KEY_MAX)
            return NULL;
    }
    if (size > (size_t)(end - in))
        return NULL;
    item->key = in;
    item->key_size = size;
    item->receiver = receiver;
    item->head = head;
    return head <= ITEM_KEY_MAX ? values_read(in + size, end, recipe, item->values) : in + size;
}

#endif
