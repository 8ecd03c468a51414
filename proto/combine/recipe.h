/* What all ranks of a combine agree on: its values, how each merges, and who receives. Any thread. */
#ifndef PROTO_COMBINE_RECIPE_H
#define PROTO_COMBINE_RECIPE_H

#include "proto/operator.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* X(identifier, name). Numbered from 1, on the wire and in trib.h. */
#define COMBINE_FIELDS(X)    \
    X(SUM, "sum")            \
    X(COUNT, "count")        \
    X(MIN, "min")            \
    X(MAX, "max")            \
    X(AND, "and")            \
    X(OR, "or")              \
    X(XOR, "xor")            \
    X(SUM_F64, "sum of f64") \
    X(MIN_F64, "min of f64") \
    X(MAX_F64, "max of f64")

enum field {
    FIELD_NONE,
#define X(identifier, name) FIELD_##identifier,
    COMBINE_FIELDS(X)
#undef X
    FIELD_END,
    FIELD_PROGRAM = 0x80 /* plus an index into the recipe's operators */
};

enum {
    RECIPE_FIELDS_MAX = 32, /* that an application may give */
    RECIPE_WORDS_MAX = 100, /* of 64 bits in a record; the longest item then fits the smallest chunk */
    RECIPE_TEXT_SIZE = 200
};

/* A program's operator takes as many fields in a row as its partial has words. To all but the merge they are
 * integers like any other. */
struct recipe {
    uint16_t receivers; /* 0: the group is for collectives */
    uint16_t field_count;
    uint8_t fields[RECIPE_WORDS_MAX];
    struct operator_set operators; /* of collectives too */
};

bool recipe_valid(const struct recipe *recipe);

/* Apart from their operators. */
bool recipe_equal(const struct recipe *a, const struct recipe *b);

static inline unsigned recipe_words(unsigned bytes)
{
    return (bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

/* These need the operators' code. This one merges only the fields of programs. */
void recipe_merge_programs(const struct recipe *recipe, uint64_t *values, const uint64_t *others);

/* From an application's values, which need no alignment, to those that travel; and back, in place. */
void recipe_lift(const struct recipe *recipe, uint64_t *values, const void *inputs);
void recipe_finish(const struct recipe *recipe, uint64_t *values);

/* The words of a record once it is finished. */
unsigned recipe_output_words(const struct recipe *recipe);

/* "opened a combine of (sum, min) for 2 receivers", or "joined for collectives". */
const char *recipe_text(char out[RECIPE_TEXT_SIZE], const struct recipe *recipe);

#define FIELD_NAN UINT64_C(0x7FF8000000000000)

static inline bool field_is_double(uint8_t field)
{
    return (int8_t)field >= FIELD_SUM_F64; /* a program's is negative */
}

static inline bool field_can_overflow(uint8_t field)
{
    return field <= FIELD_COUNT;
}

static inline bool field_is_nan(uint64_t bits)
{
    return bits << 1 > UINT64_C(0x7FF) << 53;
}

/* The value that a sender puts on the wire for the one that it is given. */
static inline uint64_t field_lift(uint8_t field, uint64_t value)
{
    if (field == FIELD_COUNT)
        return 1;
    return field_is_double(field) && field_is_nan(value) ? FIELD_NAN : value;
}

static inline uint64_t field_merge_doubles(uint8_t field, uint64_t a, uint64_t b)
{
    if (field == FIELD_SUM_F64) {
        double x, y;

        memcpy(&x, &a, sizeof x);
        memcpy(&y, &b, sizeof y);
        x += y;
        memcpy(&a, &x, sizeof a);
        return field_is_nan(a) ? FIELD_NAN : a;
    }
    if (field_is_nan(a) || field_is_nan(b))
        return FIELD_NAN;
    /* As integers, and in reverse where both are negative. That puts -0 below +0. */
    bool below = (int64_t)(a & b) < 0 ? (int64_t)a > (int64_t)b : (int64_t)a < (int64_t)b;
    return below == (field == FIELD_MIN_F64) ? a : b;
}

/* False if a sum has wrapped. It leaves a program's field as it is. */
static inline bool field_merge(uint8_t field, uint64_t a, uint64_t b, uint64_t *result)
{
    if (field_can_overflow(field))
        return !__builtin_add_overflow((int64_t)a, (int64_t)b, (int64_t *)result);
    if (field == FIELD_MIN || field == FIELD_MAX)
        *result = ((int64_t)a < (int64_t)b) == (field == FIELD_MIN) ? a : b;
    else if (field_is_double(field))
        *result = field_merge_doubles(field, a, b);
    else if (field == FIELD_AND)
        *result = a & b;
    else if (field == FIELD_OR)
        *result = a | b;
    else
        *result = field == FIELD_XOR ? a ^ b : a;
    return true;
}

#endif
