/* The statsd program's parser and table, and the match that brings frames to transparent handlers. */
#include "dataplane/intercept.h"
#include "test/fuzz/fuzz.h"

#include <stdlib.h>

enum {
    QUOTA = 4096
};

struct hop {
    struct trib_context context;
    uint64_t counters[TRIB_PROGRAM_COUNTERS_MAX];
    void *blocks[4];
    unsigned block_count, emits;
};

static const struct trib_setting_value *setting(struct trib_context *context, unsigned index)
{
    static const struct trib_setting_value value = {.integer = 1};

    (void)context;
    (void)index;
    return &value;
}

static void *allocate(struct trib_context *context, size_t bytes)
{
    struct hop *hop = (struct hop *)context;

    fuzz_require(bytes <= context->memory && hop->block_count < RTE_DIM(hop->blocks),
                 "it keeps to its quota");
    context->memory -= bytes;
    return hop->blocks[hop->block_count++] = fuzz_copy("", 0, bytes);
}

static bool match(struct trib_context *context, struct trib_address server)
{
    (void)context;
    (void)server;
    return true;
}

/* Every third fails. */
static bool emit(struct trib_context *context, unsigned index, const void *data, size_t length)
{
    fuzz_require(index == 0 && length && length <= LIMIT_MTU_MIN - IP4_SIZE - UDP_SIZE, "it fits every port");
    fuzz_require(!memchr(data, 0, length) && ((const char *)data)[length - 1] != '\n', "it is lines of text");
    return ++((struct hop *)context)->emits % 3;
}

/* Datagrams are divided by 0xFF. */
static void fuzz_statsd(const uint8_t *data, size_t size)
{
    static const struct trib_services services = {
        .setting = setting, .allocate = allocate, .match = match, .emit = emit};
    struct hop hop = {.context = {.memory = QUOTA, .services = &services, .counters = hop.counters}};

    fuzz_require(!trib_program.start(&hop.context), "it starts");
    for (size_t at = 0, length; at < size; at += length + 1) {
        const uint8_t *end = memchr(data + at, 0xFF, size - at);
        uint64_t lines = hop.counters[0];

        length = end ? (size_t)(end - data) - at : size - at;
        void *copy = fuzz_copy(data + at, length, length);
        bool absorbed =
            trib_program.datagram(&hop.context, &(struct trib_datagram){.data = copy, .size = length}) ==
            TRIB_ABSORB;
        fuzz_require(absorbed == (hop.counters[0] > lines), "it takes nothing from a datagram that passes");
        free(copy);
        hop.context.now_ns += MILLISECOND / 4;
        trib_program.timer(&hop.context);
    }
    for (unsigned i = 0; i < QUOTA / 256; i++)
        trib_program.flush(&hop.context);
    fuzz_require(hop.counters[2] == 0 && hop.counters[1] <= hop.counters[0],
                 "all leaves, in no more lines than came");
    while (hop.block_count)
        free(hop.blocks[--hop.block_count]);
}

static void fuzz_match(const uint8_t *data, size_t size)
{
    static const struct intercept_rules rules = {.match_count = 2,
                                                 .matches = {{.server = {1, 53}}, {.server = {0, 8125}}}};

    if (size < ETH_SIZE)
        return;

    struct rte_mbuf frame = {.buf_addr = fuzz_copy(data, size, size), .pkt_len = (uint32_t)size};
    fuzz_require(!intercept_match(&rules, &frame) || size >= ENVELOPE_UDP, "a match has an IP header");
    free(frame.buf_addr);
}

const struct target targets[] = {{"statsd", fuzz_statsd}, {"match", fuzz_match}, {0}};
