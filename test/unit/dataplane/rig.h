/* What the dataplane's tests share: an EAL, and frames built and checked without the code under test. */
#ifndef TEST_UNIT_DATAPLANE_RIG_H
#define TEST_UNIT_DATAPLANE_RIG_H

#include "dataplane/port/frame.h"
#include "test/unit/unit.h"

/* With two worker lcores. Check forks for each test, so each starts its own. */
void rig_start_eal(void);

/* A case whose tests have time for that, even under a sanitizer. */
TCase *rig_case(Suite *suite, void (*setup)(void), void (*teardown)(void));

void rig_fill(uint8_t *data, size_t length, unsigned seed);

/* The one's complement sum of big-endian words, a byte at a time. */
uint16_t rig_sum(const uint8_t *data, size_t length, uint32_t start);

struct sketch {
    uint64_t source_mac, destination_mac;
    uint32_t source_ip, destination_ip; /* in IPv6, the last four bytes */
    uint16_t source_port, destination_port;
    bool ipv6, tcp, tagged;
    uint8_t tos;
    const uint8_t *payload;
    unsigned length;
};

enum {
    SKETCH_ID = 0xFFFE,
    SKETCH_TCP_SIZE = 32,
    SKETCH_TCP_FLAGS = 0x99, /* CWR, ACK, PSH, FIN */
};

#define SKETCH_SEQUENCE 0xFFFFF000U

unsigned sketch_ip_start(const struct sketch *sketch);
unsigned sketch_transport_start(const struct sketch *sketch);
unsigned sketch_payload_start(const struct sketch *sketch);

/* Writes the frame, with correct checksums, and returns its length. */
unsigned sketch_write(const struct sketch *sketch, uint8_t *out);

/* For a frame of the sketch's shape and any length. */
uint16_t sketch_pseudo_sum(const struct sketch *sketch, const uint8_t *frame, unsigned length);
void sketch_assert_intact(const struct sketch *sketch, const uint8_t *frame, unsigned length);

#endif
