#include "client/cli/values.h"

#include "client/cli/perf/measure.h"
#include "client/common/scan.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MIN_LEASE_MS = 100,
};

#define MAX_COUNT (UINT64_C(1) << 48) /* so that those of a whole group add up without overflow */

const char *parse_text(const char *text, void *field)
{
    *(const char **)field = text;
    return NULL;
}

const char *parse_flag(const char *text, void *field)
{
    *(bool *)field = true;
    return text ? "left out" : NULL;
}

const char *parse_int_flag(const char *text, void *field)
{
    *(int *)field = 1;
    return text ? "left out" : NULL;
}

const char *parse_int(const char *text, void *field)
{
    uint32_t value;

    if (!scan_unsigned(text, &value) || value > MEASURE_MAX_ITERATIONS)
        return "a whole number from 0 to 10000000";
    *(int *)field = (int)value;
    return NULL;
}

const char *parse_positive(const char *text, void *field)
{
    return parse_int(text, field) || *(int *)field == 0 ? "a whole number from 1 to 10000000" : NULL;
}

const char *parse_seconds(const char *text, void *field)
{
    return scan_seconds(text, field) && *(uint32_t *)field > 0 ? NULL : "a number of seconds, 0.5 or more";
}

bool values_number(const char *text, uint64_t *number)
{
    char *end;

    errno = 0;
    *number = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return isdigit((unsigned char)*text) && !*end && !errno;
}

const char *parse_count(const char *text, void *field)
{
    return values_number(text, field) && *(uint64_t *)field > 0 ? NULL : "a whole number above 0, of 64 bits";
}

const char *parse_wait(const char *text, void *field)
{
    return scan_seconds(text, field) ? NULL : "a number of seconds, 0 or more";
}

const char *parse_lease(const char *text, void *field)
{
    return scan_seconds(text, field) && *(uint32_t *)field >= MIN_LEASE_MS
               ? NULL
               : "a number of seconds, 0.1 or more";
}

/* Unlike the timeouts, it may be longer than 32 bits of milliseconds. */
const char *parse_ttl(const char *text, void *field)
{
    uint32_t syntax;
    double ms = scan_seconds(text, &syntax) ? strtod(text, NULL) * 1000 : 0;

    if (ms < 1 || ms > 1e12)
        return "a number of seconds from 0.001 to 1000000000";
    *(uint64_t *)field = (uint64_t)llround(ms);
    return NULL;
}

static const char *type_name(int number)
{
    return trib_type_name((trib_type)number);
}

static const char *op_name(int number)
{
    return trib_op_name((trib_op)number);
}

static const char *list_names(const char *(*name_of)(int))
{
    static char list[256];
    size_t used = 0;

    for (int number = 1; name_of(number) && used < sizeof(list); number++)
        used += (size_t)snprintf(list + used, sizeof(list) - used, "%s%s", used ? ", " : "one of ",
                                 name_of(number));
    return list;
}

/* 0 if `text` names nothing. */
static int find_name(const char *text, const char *(*name_of)(int))
{
    for (int number = 1; name_of(number); number++) {
        if (strcasecmp(text, name_of(number)) == 0)
            return number;
    }
    return 0;
}

const char *values_of_type(void)
{
    return list_names(type_name);
}

const char *values_of_op(void)
{
    return list_names(op_name);
}

const char *parse_type(const char *text, void *field)
{
    *(trib_type *)field = (trib_type)find_name(text, type_name);
    return *(trib_type *)field ? NULL : values_of_type();
}

const char *(*values_load_op)(const char *source, trib_op *op);

const char *parse_op(const char *text, void *field)
{
    static char wanted[1024];

    *(trib_op *)field = (trib_op)find_name(text, op_name);
    if (*(trib_op *)field || !values_load_op)
        return *(trib_op *)field ? NULL : values_of_op();
    const char *cause = values_load_op(text, field);
    if (!cause)
        return NULL;
    snprintf(wanted, sizeof(wanted), "%s, or a program's operator (%s)", values_of_op(), cause);
    return wanted;
}

const char *parse_bytes(const char *text, void *field)
{
    const char *end = scan_size(text, field);

    return end && !*end && *(size_t *)field > 0 ? NULL : "a size above 0, such as 8, 64K, 16M or 3G";
}

const char *parse_sizes(const char *text, void *field)
{
    struct measure_plan *plan = field;

    for (plan->size_count = 0; plan->size_count < MEASURE_MAX_SIZES; text++) {
        text = scan_size(text, &plan->sizes[plan->size_count++]);
        if (text && *text == '\0')
            return NULL;
        if (!text || *text != ',')
            break;
    }
    return "a list of up to 64 sizes, such as 8,64K,16M";
}

size_t values_counts(const char *text, size_t *counts, size_t room)
{
    for (size_t listed = 0;; text++) {
        char *end;
        unsigned long long count = strtoull(text, &end, 10);

        if (!isdigit((unsigned char)*text) || count > MAX_COUNT || (*end && *end != ','))
            return 0;
        if (listed++ < room)
            counts[listed - 1] = count;
        if (!*end)
            return listed;
        text = end;
    }
}

const char *parse_counts(const char *text, void *field)
{
    return values_counts(text, NULL, 0) ? parse_text(text, field)
                                        : "a whole number for each rank, such as 3,0,5";
}
