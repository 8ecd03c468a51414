/* The Internet checksum. A sum is kept unfolded and in memory's byte order, so sums of pieces that start at
 * even offsets simply add. Any thread. */
#ifndef DATAPLANE_PORT_CHECKSUM_H
#define DATAPLANE_PORT_CHECKSUM_H

#include "dataplane/port/headers.h"

enum {
    CHECKSUM_INTACT = 0xFFFF /* what data folds to together with its checksum */
};

/* For a few words whose number the compiler knows. `length` is a multiple of 4. */
static inline uint64_t checksum_words(const uint8_t *data, size_t length)
{
    uint64_t sum = 0;

    for (size_t at = 0; at < length; at += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, data + at, sizeof word);
        sum += word;
    }
    return sum;
}

/* For up to 128 KB. */
uint64_t checksum_bytes(const uint8_t *data, size_t length);

static inline uint16_t checksum_fold(uint64_t sum)
{
    sum = (sum >> 32) + (uint32_t)sum;
    sum = (sum >> 16) + (uint16_t)sum;
    sum = (sum >> 16) + (uint16_t)sum;
    return (uint16_t)((sum >> 16) + sum);
}

/* The pseudo-header of a TCP or UDP segment of `length` bytes, under an IPv4 or IPv6 header. */
static inline uint64_t checksum_pseudo(const uint8_t *ip, uint8_t protocol, uint32_t length)
{
    uint64_t addresses =
        ip[0] >> 4 == 4 ? checksum_words(ip + IP4_SOURCE, 8) : checksum_words(ip + IP6_SOURCE, 32);
    return addresses + htobe32(protocol) + htobe32(length);
}

/* Leaves a sum for a NIC or a kernel to finish. */
static inline void checksum_seed(uint8_t *field, uint64_t sum)
{
    uint16_t value = checksum_fold(sum);
    memcpy(field, &value, sizeof value);
}

static inline void checksum_store(uint8_t *field, uint64_t sum)
{
    uint16_t value = (uint16_t)~checksum_fold(sum);
    memcpy(field, &value, sizeof value);
}

/* UDP reads zero as "no checksum", and takes the other form of zero instead. */
static inline void checksum_store_udp(uint8_t *field, uint64_t sum)
{
    checksum_store(field, sum);
    if (load16(field) == 0)
        store16(field, 0xFFFF);
}

static inline void checksum_renew_ip4(uint8_t *ip)
{
    store16(ip + IP4_CHECKSUM, 0);
    checksum_store(ip + IP4_CHECKSUM, checksum_words(ip, ip4_header_size(ip)));
}

#endif
