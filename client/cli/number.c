#include "client/cli/number.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define PLAIN_BELOW 1e16

union element {
    int32_t i32;
    int64_t i64;
    float f32;
    double f64;
};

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
static enum number_fault parse_integer(const char *text, uint64_t max, int64_t *value)
{
    bool negative = *text == '-';
    const char *digits = text + (negative || *text == '+');
    size_t whole = strspn(digits, DIGITS);
    bool point = digits[whole] == '.';
    size_t fraction = point ? strspn(digits + whole + 1, DIGITS) : 0;
    uint64_t magnitude = 0, limit = max + negative;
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
        if (magnitude > (limit - digit) / 10)
            return NUMBER_RANGE;
        magnitude = magnitude * 10 + digit;
    }
    *value = (int64_t)(negative ? -magnitude : magnitude);
    return NUMBER_OK;
}

static enum number_fault parse_float(const char *text, bool single, double *value)
{
    char *end;

    errno = 0;
    *value = single ? strtof(text, &end) : strtod(text, &end);
    if (end == text || *end != '\0')
        return NUMBER_UNREADABLE;
    return errno == ERANGE && isinf(*value) ? NUMBER_RANGE : NUMBER_OK;
}

enum number_fault number_parse(trib_type type, const char *text, void *element)
{
    enum number_fault fault = NUMBER_UNREADABLE;
    union element value = {0};

    switch (type) {
    case TRIB_I32:
        fault = parse_integer(text, INT32_MAX, &value.i64);
        value.i32 = (int32_t)value.i64;
        break;
    case TRIB_I64:
        fault = parse_integer(text, INT64_MAX, &value.i64);
        break;
    case TRIB_F32:
        fault = parse_float(text, true, &value.f64);
        value.f32 = (float)value.f64;
        break;
    default:
        fault = parse_float(text, false, &value.f64);
        break;
    }
    memcpy(element, &value, trib_type_size(type));
    return fault == NUMBER_UNREADABLE && strchr(text, ',') && strpbrk(text, DIGITS) ? NUMBER_COMMA : fault;
}

static bool reads_back(const char *text, bool single, double value)
{
    return (single ? strtof(text, NULL) : strtod(text, NULL)) == value;
}

/* Tries `digits` significant digits. Just above a power of two, values lie twice as far apart as just below,
 * so the nearest decimal may miss where the next one away from zero does not. */
static bool try_digits(double value, bool single, int digits, char text[NUMBER_TEXT_BYTES])
{
    int exponent;

    snprintf(text, NUMBER_TEXT_BYTES, "%.*g", digits, value);
    if (reads_back(text, single, value))
        return true;
    if (fabs(frexp(value, &exponent)) != 0.5)
        return false;
    snprintf(text, NUMBER_TEXT_BYTES, "%#.*g", digits, value); /* keeps a last digit that is zero */

    char *last = text + strcspn(text, "e") - 1;
    return *last != '.' && ++*last <= '9' && reads_back(text, single, value);
}

static void format_float(double value, bool single, char text[NUMBER_TEXT_BYTES])
{
    if (isnan(value)) {
        snprintf(text, NUMBER_TEXT_BYTES, "nan");
    } else if (fabs(value) < PLAIN_BELOW && value == (double)(int64_t)value) {
        snprintf(text, NUMBER_TEXT_BYTES, "%.0f", value);
    } else {
        /* A normal value keeps any decimal of this many digits, and %g drops the zeros of a shorter one. */
        int digits = single ? FLT_DIG : DBL_DIG;

        if (fabs(value) < (single ? FLT_MIN : DBL_MIN))
            digits = 1;
        while (!try_digits(value, single, digits, text))
            digits++;
    }
}

void number_format(trib_type type, const void *element, char text[NUMBER_TEXT_BYTES])
{
    union element value = {0};

    memcpy(&value, element, trib_type_size(type));
    switch (type) {
    case TRIB_I32:
        snprintf(text, NUMBER_TEXT_BYTES, "%" PRId32, value.i32);
        break;
    case TRIB_I64:
        snprintf(text, NUMBER_TEXT_BYTES, "%" PRId64, value.i64);
        break;
    case TRIB_F32:
        format_float(value.f32, true, text);
        break;
    default:
        format_float(value.f64, false, text);
        break;
    }
}
