#include "dataplane/port/checksum.h"

#if defined(__x86_64__)
#define WIDEST_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define WIDEST_VECTORS
#endif

/* Summing the halves of each word apart needs no carries, so the compiler can use vectors. */
WIDEST_VECTORS static uint64_t sum_halves(const uint8_t *data, size_t words)
{
    uint32_t low = 0, high = 0;

    for (size_t i = 0; i < words; i++) {
        uint32_t word;
        memcpy(&word, data + i * sizeof word, sizeof word);
        low += word & 0xFFFF;
        high += word >> 16;
    }
    return (uint64_t)low + high;
}

uint64_t checksum_bytes(const uint8_t *data, size_t length)
{
    size_t words = length / sizeof(uint32_t);
    uint8_t tail[sizeof(uint32_t)] = {0};

    for (size_t i = 0; i < length % sizeof tail; i++)
        tail[i] = data[words * sizeof tail + i];
    return sum_halves(data, words) + checksum_words(tail, sizeof tail);
}
