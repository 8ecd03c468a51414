/* All numbers are in this machine's byte order, which the section's header declares. */
#include "control/ctl/pcapng.h"

#include <string.h>

enum {
    BLOCK_SECTION = 0x0A0D0D0A,
    BLOCK_INTERFACE = 1,
    BLOCK_STATISTICS = 5,
    BLOCK_PACKET = 6,

    BYTE_ORDER_MARK = 0x1A2B3C4D,
    LINK_ETHERNET = 1,
    NANOSECONDS = 9,
    FLAG_INBOUND = 1,
    FLAG_OUTBOUND = 2,

    /* The codes of options. */
    SECTION_APPLICATION = 4,
    INTERFACE_NAME = 2,
    INTERFACE_DESCRIPTION = 3,
    INTERFACE_RESOLUTION = 9,
    INTERFACE_FILTER = 11,
    PACKET_FLAGS = 2,
    PACKET_DROPS = 4,
    STATISTICS_DROPS = 5,
};

/* Pads to a whole word. */
static void put(struct pcapng *out, const void *data, size_t length)
{
    size_t padding = -length % 4;

    memcpy(out->bytes + out->length, data, length);
    memset(out->bytes + out->length + length, 0, padding);
    out->length += length + padding;
}

static void put_word(struct pcapng *out, uint32_t word)
{
    put(out, &word, sizeof word);
}

static void put_halves(struct pcapng *out, uint16_t first, uint16_t second)
{
    put(out, (uint16_t[]){first, second}, 2 * sizeof first);
}

static void put_time(struct pcapng *out, uint64_t time)
{
    put_word(out, (uint32_t)(time >> 32));
    put_word(out, (uint32_t)time);
}

static void put_option(struct pcapng *out, uint16_t code, const void *value, size_t length)
{
    if (length > PCAPNG_TEXT_MAX)
        return;
    put_halves(out, code, (uint16_t)length);
    put(out, value, length);
}

static size_t open_block(struct pcapng *out, uint32_t type)
{
    size_t start = out->length;

    put_word(out, type);
    put_word(out, 0);
    return start;
}

static void close_block(struct pcapng *out, size_t start)
{
    put_word(out, 0); /* the end of its options */

    uint32_t length = (uint32_t)(out->length + sizeof length - start);
    put_word(out, length);
    memcpy(out->bytes + start + sizeof length, &length, sizeof length);
}

void pcapng_section(struct pcapng *out, const char *application)
{
    size_t start = open_block(out, BLOCK_SECTION);

    put_word(out, BYTE_ORDER_MARK);
    put_halves(out, 1, 0);                     /* the version */
    put(out, &(int64_t){-1}, sizeof(int64_t)); /* its length is not known */
    put_option(out, SECTION_APPLICATION, application, strlen(application));
    close_block(out, start);
}

void pcapng_interface(struct pcapng *out, const struct pcapng_interface *interface)
{
    size_t start = open_block(out, BLOCK_INTERFACE), filter_length = strlen(interface->filter);
    char filter[PCAPNG_TEXT_MAX + 1] = {0}; /* the first byte says that text follows */

    put_halves(out, LINK_ETHERNET, 0);
    put_word(out, interface->snap);
    put_option(out, INTERFACE_NAME, interface->name, strlen(interface->name));
    put_option(out, INTERFACE_DESCRIPTION, interface->description, strlen(interface->description));
    put_option(out, INTERFACE_RESOLUTION, &(uint8_t){NANOSECONDS}, 1);
    if (filter_length && filter_length < PCAPNG_TEXT_MAX) {
        memcpy(filter + 1, interface->filter, filter_length + 1);
        put_option(out, INTERFACE_FILTER, filter, 1 + filter_length);
    }
    close_block(out, start);
}

void pcapng_packet(struct pcapng *out, unsigned interface, const struct mirror_record *record)
{
    size_t start = open_block(out, BLOCK_PACKET);
    uint32_t flags = record->direction == MIRROR_IN ? FLAG_INBOUND : FLAG_OUTBOUND;

    put_word(out, interface);
    put_time(out, record->time);
    put_word(out, record->kept);
    put_word(out, record->length);
    put(out, record->data, record->kept);
    put_option(out, PACKET_FLAGS, &flags, sizeof flags);
    if (record->lost)
        put_option(out, PACKET_DROPS, &record->lost, sizeof record->lost);
    close_block(out, start);
}

void pcapng_statistics(struct pcapng *out, unsigned interface, uint64_t time, uint64_t lost)
{
    size_t start = open_block(out, BLOCK_STATISTICS);

    put_word(out, interface);
    put_time(out, time);
    put_option(out, STATISTICS_DROPS, &lost, sizeof lost);
    close_block(out, start);
}
