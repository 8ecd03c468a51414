#include "client/cli/numbers/half.h"

#include <math.h>

enum {
    SIGN = 0x8000
};

struct format {
    int fraction_bits, least_exponent;
    unsigned infinity;
};

static struct format format_of(trib_type type)
{
    return type == TRIB_F16 ? (struct format){10, -14, 0x7c00} : (struct format){7, -126, 0x7f80};
}

trib_type half_on_wire(trib_type type)
{
    if (type == TRIB_F16 || type == TRIB_F32_AS_F16)
        return TRIB_F16;
    return type == TRIB_BF16 || type == TRIB_F32_AS_BF16 ? TRIB_BF16 : (trib_type)0;
}

/* A fraction that rounds up to a power of two carries into the exponent by itself. */
uint16_t half_from_double(trib_type type, double value)
{
    struct format format = format_of(type);

    if (isnan(value))
        return (uint16_t)(format.infinity | format.infinity >> 1);
    double magnitude = fmin(fabs(value), 0x1p128);
    int exponent = ilogb(fmax(magnitude, ldexp(1, format.least_exponent)));
    unsigned bits = ((unsigned)(exponent - format.least_exponent) << format.fraction_bits) +
                    (unsigned)nearbyint(ldexp(magnitude, format.fraction_bits - exponent));

    return (uint16_t)((signbit(value) ? SIGN : 0) | (bits < format.infinity ? bits : format.infinity));
}

double half_to_double(trib_type type, uint16_t half)
{
    struct format format = format_of(type);
    unsigned bits = half & ~SIGN, doublings = bits >> format.fraction_bits;

    doublings -= doublings > 0;
    double magnitude = ldexp(bits - (doublings << format.fraction_bits),
                             (int)doublings + format.least_exponent - format.fraction_bits);
    if (bits >= format.infinity)
        magnitude = bits == format.infinity ? INFINITY : NAN;
    return half & SIGN ? -magnitude : magnitude;
}
