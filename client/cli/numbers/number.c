#include "client/cli/numbers/number.h"

#include "client/cli/numbers/half.h"

#include <errno.h>
#include <fenv.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define TYPESET_MINUS "\xe2\x88\x92"
#define PLAIN_BELOW 1e16

/* An integer is in the low bytes of `bits`, which come first. */
union element {
    uint64_t bits;
    uint16_t half;
    float f32;
    double f64;
};

static bool is_signed(trib_type type)
{
    return type == TRIB_I8 || type == TRIB_I16 || type == TRIB_I32 || type == TRIB_I64;
}

static bool is_float(trib_type type)
{
    return type == TRIB_F32 || type == TRIB_F64 || half_on_wire(type);
}

static bool is_half(trib_type type)
{
    return type == half_on_wire(type);
}

static unsigned unused_bits(trib_type type)
{
    return 64 - 8 * (unsigned)trib_type_size(type);
}

/* Reads what follows a number's digits: nothing, or an exponent. */
static bool read_exponent(const char *text, long *exponent)
{
    char *end;

    *exponent = 0;
    if (*text != 'e' && *text != 'E')
        return *text == '\0';
    *exponent = strtol(text + 1, &end, 10);
    /* No text has so many digits that the clamp changes the outcome. */
    if (*exponent > INT16_MAX || *exponent < INT16_MIN)
        *exponent = *exponent > 0 ? INT16_MAX : INT16_MIN;
    return end > text + 1 && *end == '\0';
}

/* Works digit by digit, because a double would round large integers. */
static enum number_fault parse_integer(const char *text, trib_type type, uint64_t *value)
{
    bool negative = *text == '-';
    const char *digits = text + (negative || *text == '+');
    size_t whole = strspn(digits, DIGITS);
    bool point = digits[whole] == '.';
    size_t fraction = point ? strspn(digits + whole + 1, DIGITS) : 0;
    uint64_t max = UINT64_MAX >> (unused_bits(type) + is_signed(type));
    uint64_t magnitude = 0, limit = !negative ? max : is_signed(type) ? max + 1 : 0;
    long exponent;

    if (whole + fraction == 0 || !read_exponent(digits + whole + point + fraction, &exponent))
        return NUMBER_UNREADABLE;

    long units_end = (long)whole + exponent;
    for (size_t i = 0; i < whole + fraction || ((long)i < units_end && magnitude > 0); i++) {
        unsigned digit = i < whole + fraction ? (unsigned)(digits[i + (i >= whole)] - '0') : 0;

        if ((long)i >= units_end && digit != 0)
            return NUMBER_FRACTION;
        if ((long)i >= units_end)
            continue;
        if (digit > limit || magnitude > (limit - digit) / 10)
            return NUMBER_RANGE;
        magnitude = magnitude * 10 + digit;
    }
    *value = negative ? -magnitude : magnitude;
    return NUMBER_OK;
}

/* Of the two doubles around an inexact number, the odd one. Unlike the nearest, it is never a tie for a
 * narrower type, so rounding it again gives what rounding once would. */
static double read_to_odd(const char *text, char **end)
{
    union element below, above;

    fesetround(FE_DOWNWARD);
    below.f64 = strtod(text, end);
    fesetround(FE_UPWARD);
    above.f64 = strtod(text, end);
    fesetround(FE_TONEAREST);
    return below.bits & 1 ? below.f64 : above.f64;
}

/* The nearest value of the type. An overflow gives an infinity and sets errno. */
static double read_float(trib_type type, const char *text, char **end)
{
    if (!is_half(type))
        return type == TRIB_F64 ? strtod(text, end) : strtof(text, end);

    double wide = read_to_odd(text, end), value = half_to_double(type, half_from_double(type, wide));
    if (isinf(value) && !isinf(wide))
        errno = ERANGE;
    return value;
}

static enum number_fault parse_float(const char *text, trib_type type, union element *element)
{
    trib_type half = half_on_wire(type);
    char *end;

    errno = 0;
    double value = read_float(type, text, &end);
    if (end == text || *end != '\0')
        return NUMBER_UNREADABLE;
    if (isinf(value) ? errno == ERANGE : half && isinf(half_to_double(half, half_from_double(half, value))))
        return NUMBER_RANGE;
    if (type == half)
        element->half = half_from_double(type, value);
    else if (type == TRIB_F64)
        element->f64 = value;
    else
        element->f32 = (float)value;
    return NUMBER_OK;
}

char *number_with_hyphen(char *text)
{
    if (strncmp(text, TYPESET_MINUS, strlen(TYPESET_MINUS)) == 0) {
        text += strlen(TYPESET_MINUS) - 1;
        *text = '-';
    }
    return text;
}

enum number_fault number_parse(trib_type type, const char *text, void *element)
{
    union element value = {0};
    enum number_fault fault =
        is_float(type) ? parse_float(text, type, &value) : parse_integer(text, type, &value.bits);

    memcpy(element, &value, trib_type_size(type));
    return fault == NUMBER_UNREADABLE && strchr(text, ',') && strpbrk(text, DIGITS) ? NUMBER_COMMA : fault;
}

static bool reads_back(const char *text, trib_type type, double value)
{
    return read_float(type, text, NULL) == value;
}

/* Tries `digits` significant digits. Just above a power of two, values lie twice as far apart as just below,
 * so the nearest decimal may miss where the next one away from zero does not. */
static bool try_digits(double value, trib_type type, int digits, char text[NUMBER_TEXT_BYTES])
{
    int exponent;

    snprintf(text, NUMBER_TEXT_BYTES, "%.*g", digits, value);
    if (reads_back(text, type, value))
        return true;
    if (fabs(frexp(value, &exponent)) != 0.5)
        return false;
    snprintf(text, NUMBER_TEXT_BYTES, "%#.*g", digits, value); /* keeps a last digit that is zero */

    char *last = text + strcspn(text, "e") - 1;
    return *last != '.' && ++*last <= '9' && reads_back(text, type, value);
}

static void format_float(double value, trib_type type, char text[NUMBER_TEXT_BYTES])
{
    if (isnan(value)) {
        snprintf(text, NUMBER_TEXT_BYTES, "nan");
    } else if (fabs(value) < PLAIN_BELOW && value == (double)(int64_t)value) {
        snprintf(text, NUMBER_TEXT_BYTES, "%.0f", value);
    } else {
        /* A normal value keeps any decimal of this many digits, and %g drops the zeros of a shorter one. */
        bool single = type != TRIB_F64;
        int digits = single ? FLT_DIG : DBL_DIG;

        if (is_half(type) || fabs(value) < (single ? FLT_MIN : DBL_MIN))
            digits = 1;
        while (!try_digits(value, type, digits, text))
            digits++;
    }
}

void number_format(trib_type type, const void *element, char text[NUMBER_TEXT_BYTES])
{
    union element value = {0};

    memcpy(&value, element, trib_type_size(type));
    if (is_half(type))
        format_float(half_to_double(type, value.half), type, text);
    else if (is_float(type))
        format_float(type == TRIB_F64 ? value.f64 : value.f32, type, text);
    else if (is_signed(type))
        snprintf(text, NUMBER_TEXT_BYTES, "%" PRId64,
                 (int64_t)(value.bits << unused_bits(type)) >> unused_bits(type));
    else
        snprintf(text, NUMBER_TEXT_BYTES, "%" PRIu64, value.bits);
}

/* A pair's index starts its second half. Going backwards, no pair overwrites a value that is still needed. */
void number_make_pairs(trib_type type, char *elements, size_t count, const int32_t *indexes, size_t step)
{
    size_t value_size = trib_type_size(type), size = trib_element_size(type, TRIB_MINLOC);

    while (count--) {
        char pair[2 * sizeof(double)] = {0};

        memcpy(pair, elements + count * value_size, value_size);
        memcpy(pair + size / 2, &indexes[count * step], sizeof(*indexes));
        memcpy(elements + count * size, pair, size);
    }
}

int32_t number_index(trib_type type, const char *pair)
{
    int32_t index;

    memcpy(&index, pair + trib_element_size(type, TRIB_MINLOC) / 2, sizeof(index));
    return index;
}
