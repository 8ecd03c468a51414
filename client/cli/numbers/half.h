/* The values of f16 and bf16, which C has no types for. The reduction kernels have conversions of their own,
 * but `trib perf` checks those against these, and text must be rounded from a double. Any thread. */
#ifndef CLIENT_CLI_NUMBERS_HALF_H
#define CLIENT_CLI_NUMBERS_HALF_H

#include "trib.h"

/* TRIB_F16 or TRIB_BF16 if the type travels as one of them, else 0. */
trib_type half_on_wire(trib_type type);

/* Rounds to nearest, ties to even. What is too large becomes an infinity. */
uint16_t half_from_double(trib_type type, double value);
double half_to_double(trib_type type, uint16_t half);

#endif
