/* What all ranks of a combine agree on: its values, how each merges, and who receives. Any thread. */
#ifndef PROTO_COMBINE_RECIPE_H
#define PROTO_COMBINE_RECIPE_H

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
    FIELD_END
};

enum {
    RECIPE_FIELDS_MAX = 32,
    RECIPE_TEXT_SIZE = 200
};

struct recipe {
    uint16_t receivers; /* 0: the group is for collectives */
    uint16_t field_count;
    uint8_t fields[RECIPE_FIELDS_MAX];
};

bool recipe_equal(const struct recipe *a, const struct recipe *b);

/* "opened a combine of (sum, min) for 2 receivers", or "joined for collectives". */
const char *recipe_text(char out[RECIPE_TEXT_SIZE], const struct recipe *recipe);

#define FIELD_NAN UINT64_C(0x7FF8000000000000)

static inline bool field_is_double(uint8_t field)
{
    return field >= FIELD_SUM_F64;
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

/* False if a sum has wrapped. */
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
    else
        *result = field == FIELD_OR ? a | b : a ^ b;
    return true;
}

#endif
