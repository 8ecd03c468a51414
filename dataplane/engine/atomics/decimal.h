/* Signed 64-bit integers as the decimal text that keys hold. Any thread. */
#ifndef DATAPLANE_ENGINE_ATOMICS_DECIMAL_H
#define DATAPLANE_ENGINE_ATOMICS_DECIMAL_H

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
    DECIMAL_MAX = 20,
    DECIMAL_BUFFER = 24
};

/* Takes only what decimal_write() would write, so that equal numbers are equal to CAS. */
static inline bool decimal_read(const uint8_t *text, size_t size, int64_t *value)
{
    bool negative = size && text[0] == '-';
    size_t digits = size - negative;
    uint64_t magnitude = 0;

    if (digits < 1 || digits >= DECIMAL_MAX || (text[negative] == '0' && size > 1))
        return false;
    for (size_t i = negative; i < size; i++) {
        if (text[i] < '0' || text[i] > '9')
            return false;
        magnitude = 10 * magnitude + (text[i] - '0');
    }
    *value = (int64_t)(negative ? 0 - magnitude : magnitude);
    return magnitude <= (uint64_t)INT64_MAX + negative;
}

/* The eight digits of a number below 10^8, as bytes of 0 to 9 with the first digit lowest. It halves the
 * number three times, dividing all the parts at once by multiplying. */
static inline uint64_t decimal_digits(uint64_t number)
{
    uint64_t fours = number / 10000 | number % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x0000007F0000007F;
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000F000F000F000F;

    return tens | (twos - 10 * tens) << 8;
}

/* Fills `buffer` from its end, and returns where the text starts. */
static inline uint8_t *decimal_write(uint8_t buffer[DECIMAL_BUFFER], int64_t value)
{
    uint64_t magnitude = value < 0 ? 0 - (uint64_t)value : (uint64_t)value, digits;
    uint8_t *start = buffer + DECIMAL_BUFFER;

    do {
        digits = decimal_digits(magnitude % 100000000);
        magnitude /= 100000000;
        start -= 8;
        memcpy(start, &(uint64_t){htole64(digits | 0x3030303030303030)}, 8);
    } while (magnitude);
    start += digits ? __builtin_ctzll(digits) / 8 : 7;
    if (value < 0)
        *--start = '-';
    return start;
}

#endif
