/* exactsum: the sum of doubles, rounded once, at the end.
 *
 * Every finite double is a whole multiple of 2^-1074, so a partial sum is one long integer in that unit.
 * Adding integers loses nothing, and therefore neither the order nor the tree can change a bit of the result.
 */
#include <trib/program.h>

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    WORDS = 34, /* a double needs 2,098 bits, which leaves a sign and room for 2^77 terms */
    FRACTION_BITS = 52,
    PLUS_INFINITY = 1,
    MINUS_INFINITY = 2,
    NOT_A_NUMBER = PLUS_INFINITY | MINUS_INFINITY, /* which is what their sum is, too */
};

#define SIGN (UINT64_C(1) << 63)
#define HIDDEN_BIT (UINT64_C(1) << FRACTION_BITS)
#define INFINITY_BITS (UINT64_C(0x7FF) << FRACTION_BITS)

struct sum {
    uint64_t words[WORDS]; /* two's complement, the lowest first */
    uint64_t specials;
};

static void negate(uint64_t words[WORDS])
{
    bool carry = true;

    for (int i = 0; i < WORDS; i++) {
        words[i] = ~words[i] + carry;
        carry = carry && !words[i];
    }
}

/* On the hosts: one input becomes a sum of one term. The partials come zeroed. */
static void lift(void *partials, const void *inputs, size_t count)
{
    struct sum *sum = partials;

    for (const double *input = inputs; count--; input++, sum++) {
        uint64_t bits;

        memcpy(&bits, input, sizeof bits);
        uint64_t exponent = (bits & ~SIGN) >> FRACTION_BITS, fraction = bits % HIDDEN_BIT;
        if ((bits & ~SIGN) >= INFINITY_BITS) {
            sum->specials = fraction ? NOT_A_NUMBER : bits & SIGN ? MINUS_INFINITY : PLUS_INFINITY;
            continue;
        }
        uint64_t digits = exponent ? HIDDEN_BIT | fraction : fraction, shift = exponent ? exponent - 1 : 0;
        sum->words[shift / 64] = digits << shift % 64;
        sum->words[shift / 64 + 1] = digits >> 1 >> (63 - shift % 64);
        if (bits & SIGN)
            negate(sum->words);
    }
}

/* In every switch, and in a combine's receiver. */
static void merge(void *partials, const void *others, size_t count)
{
    struct sum *sum = partials;

    for (const struct sum *other = others; count--; other++, sum++) {
        bool carry = false;

        for (int i = 0; i < WORDS; i++) {
            uint64_t word = sum->words[i] + other->words[i], carried = word + carry;

            carry = (word < other->words[i]) | (carried < word);
            sum->words[i] = carried;
        }
        sum->specials |= other->specials;
    }
}

/* The bits of the double nearest to an integer that is not negative. A tie goes to the even one. */
static uint64_t nearest(const uint64_t words[WORDS])
{
    int top = WORDS - 1;

    while (top > 0 && !words[top])
        top--;
    if (top == 0 && words[0] < 2 * HIDDEN_BIT)
        return words[0];

    /* Keep the highest 53 bits and the one below them, and note whether anything is lower still. */
    int dropped = 64 * top + 63 - __builtin_clzll(words[top]) - FRACTION_BITS - 1;
    int word = dropped / 64, bit = dropped % 64;
    uint64_t kept = words[word] >> bit | (word < top ? words[word + 1] << 1 << (63 - bit) : 0);
    bool lower = words[word] % (UINT64_C(1) << bit);
    while (word > 0)
        lower |= words[--word] != 0;

    /* The hidden bit adds the last one to the exponent, and rounding up may carry into it. */
    uint64_t bits = ((uint64_t)(dropped + 1) << FRACTION_BITS) + kept / 2 + (kept & 1 && (lower || kept & 2));
    return bits < INFINITY_BITS ? bits : INFINITY_BITS;
}

/* On the hosts that get the result. */
static void finish(void *outputs, const void *partials, size_t count)
{
    static const uint64_t specials[] = {0, INFINITY_BITS, SIGN | INFINITY_BITS,
                                        INFINITY_BITS | HIDDEN_BIT / 2};
    const struct sum *partial = partials;

    for (double *output = outputs; count--; output++) {
        struct sum sum = *partial++;
        uint64_t sign = sum.words[WORDS - 1] & SIGN;

        if (sign)
            negate(sum.words);
        uint64_t bits = sum.specials ? specials[sum.specials & NOT_A_NUMBER] : sign | nearest(sum.words);
        memcpy(output, &bits, sizeof bits);
    }
}

static const struct trib_operator operators[] = {{
                                                     .name = "exactsum",
                                                     .version = 1,
                                                     .flags = TRIB_OPERATOR_ANY_ORDER,
                                                     .input_size = sizeof(double),
                                                     .partial_size = sizeof(struct sum),
                                                     .output_size = sizeof(double),
                                                     .input_type = "f64",
                                                     .output_type = "f64",
                                                     .lift = lift,
                                                     .merge = merge,
                                                     .finish = finish,
                                                 },
                                                 {0}};

TRIB_PROGRAM(.summary = "Sums doubles exactly, and rounds once", .operators = operators);
