#include "control/plan/figure.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIGURE_BYTES_MAX = 80,
};

/* The length of the separator of thousands at `text`, or 0. */
static size_t separator_at(const char *text, char decimal)
{
    static const char *const others[] = {" ", "'", "\u00a0", "\u2009", "\u202f", "\u2019", "\xa0"};

    if (*text == (decimal == '.' ? ',' : '.'))
        return 1;
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        if (strncmp(text, others[i], strlen(others[i])) == 0)
            return strlen(others[i]);
    }
    return 0;
}

static size_t take_digits(const char **text, char **plain)
{
    size_t count = strspn(*text, "0123456789");

    *plain = mempcpy(*plain, *text, count);
    *text += count;
    return count;
}

/* Groups have three digits, or two before the last as in India. */
static bool take_whole_part(const char **text, char **plain, char decimal)
{
    bool zero = **text == '0';
    size_t digits = take_digits(text, plain), skip = separator_at(*text, decimal);

    if (!digits || !skip)
        return digits;
    if (digits > 3 || zero)
        return false;
    do {
        *text += skip;
        digits = take_digits(text, plain);
        skip = separator_at(*text, decimal);
    } while (skip && (digits == 2 || digits == 3));
    return !skip && digits == 3;
}

bool figure_read(const char *text, char decimal, double *value)
{
    char plain[FIGURE_BYTES_MAX] = "", *end = plain;
    size_t whole_digits, fraction_digits = 0;
    long exponent = 0;

    text += *text == '+';
    if (strlen(text) >= sizeof plain || !take_whole_part(&text, &end, decimal))
        return false;
    whole_digits = (size_t)(end - plain);
    if (*text == decimal) {
        text++;
        *end++ = '.';
        fraction_digits = take_digits(&text, &end);
    }
    if (*text == 'e' || *text == 'E') {
        const char *start = ++text;

        *end++ = 'e';
        if (*text == '+' || *text == '-')
            *end++ = *text++;
        if (!take_digits(&text, &end))
            return false;
        exponent = strtol(start, NULL, 10);
    }
    for (size_t i = 0; i < whole_digits + fraction_digits; i++) {
        if ((long)i - (long)whole_digits >= exponent && plain[i + (i >= whole_digits)] != '0')
            return false;
    }
    *value = strtod(plain, NULL);
    return !*text && *value <= 0x1p64;
}
