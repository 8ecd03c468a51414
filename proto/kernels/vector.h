/* The compiler's generic vectors, and the loop that runs a kernel over a buffer. Part of kernels.c. */
#ifndef PROTO_KERNELS_VECTOR_H
#define PROTO_KERNELS_VECTOR_H

#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "payloads are little-endian and used as they are");

enum {
    LINE_BYTES = 64
};

#define INLINE static inline __attribute__((always_inline))
#define VECTOR_OF(type) type __attribute__((vector_size(VECTOR_BYTES)))

/* A register whose lanes have no type yet. Casts between vectors keep the bits. */
typedef VECTOR_OF(uint64_t) bits;
typedef bits combine_fn(bits, bits);

/* On vectors of `bits` whose lanes hold `type`. A comparison sets every bit of the lanes where it holds. */
#define AS(type, a) ((VECTOR_OF(type))(a))
#define ALL(type, value) ((bits)(AS(type, (bits){0}) + (type)(value)))
#define LESS(type, a, b) ((bits)(AS(type, a) < AS(type, b)))
#define EQUAL(type, a, b) ((bits)(AS(type, a) == AS(type, b)))

INLINE bits load(const char *from)
{
    bits value;

    memcpy(&value, from, sizeof(value));
    return value;
}

INLINE void store(char *to, bits value)
{
    memcpy(to, &value, sizeof(value));
}

INLINE bits load_element(const char *from, size_t size)
{
    uint64_t element = 0;

    memcpy(&element, from, size);
    return (bits){element};
}

INLINE void store_element(char *to, bits value, size_t size)
{
    uint64_t element = value[0];

    memcpy(to, &element, size);
}

INLINE bits choose(bits mask, bits if_set, bits if_clear)
{
    return (mask & if_set) | (~mask & if_clear);
}

/* partial = combine(partial, input) */
INLINE void apply(char *partial, const char *input, size_t bytes, const char *soon, size_t size,
                  combine_fn *combine)
{
    if (bytes < VECTOR_BYTES) {
#pragma GCC unroll 1
        for (size_t at = 0; at < bytes; at += size)
            store_element(partial + at,
                          combine(load_element(partial + at, size), load_element(input + at, size)), size);
        return;
    }

    /* The last vector may overlap the one before it. Computed first and stored last, it writes the same
     * values there again, and so no length needs a loop for its tail. */
    size_t last = bytes - VECTOR_BYTES;
    bits tail = combine(load(partial + last), load(input + last));
    size_t at = 0;

#pragma GCC unroll 2
    for (; at + LINE_BYTES <= last; at += LINE_BYTES) {
        __builtin_prefetch(soon + at + LINE_BYTES);
        for (size_t part = at; part < at + LINE_BYTES; part += VECTOR_BYTES)
            store(partial + part, combine(load(partial + part), load(input + part)));
    }
    __builtin_prefetch(soon + bytes - 1);
#pragma GCC unroll 1
    for (; at < last; at += VECTOR_BYTES)
        store(partial + at, combine(load(partial + at), load(input + at)));
    store(partial + last, tail);
}

/* output = combine(input, constant), where `input` may be `output` itself. */
INLINE void map(char *output, const char *input, size_t bytes, size_t size, combine_fn *combine,
                bits constant)
{
    if (bytes < VECTOR_BYTES) {
#pragma GCC unroll 1
        for (size_t at = 0; at < bytes; at += size)
            store_element(output + at, combine(load_element(input + at, size), constant), size);
        return;
    }
    size_t last = bytes - VECTOR_BYTES;
    bits tail = combine(load(input + last), constant);

#pragma GCC unroll 4
    for (size_t at = 0; at < last; at += VECTOR_BYTES)
        store(output + at, combine(load(input + at), constant));
    store(output + last, tail);
}

#endif
