#include "dataplane/bridge/lldp.h"

#include "dataplane/port/headers.h"
#include "proto/clock.h"
#include "proto/text.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

enum tlv_type {
    TLV_END,
    TLV_CHASSIS_ID,
    TLV_PORT_ID,
    TLV_TTL,
    TLV_PORT_DESCRIPTION,
    TLV_SYSTEM_NAME,
    TLV_SYSTEM_DESCRIPTION,
    TLV_CAPABILITIES,
    TLV_ADDRESS,
    TLV_ORGANISATION = 127,
};

enum {
    TLV_HEADER = 2,
    TLV_LENGTH_BITS = 9,
    CHASSIS_ID_MAC = 4, /* subtypes. In both kinds of identifier, a network address is the next one */
    PORT_ID_MAC = 3,
    PORT_ID_NAME = 5,
    FAMILY_IPV4 = 1,
    FAMILY_IPV6 = 2,
    CAPABILITY_BRIDGE = 4,
};

static uint8_t *put(uint8_t *at, enum tlv_type type, const void *value, size_t length)
{
    store16(at, (uint16_t)(type << TLV_LENGTH_BITS | length));
    memcpy(at + TLV_HEADER, value, length);
    return at + TLV_HEADER + length;
}

static uint8_t *put_text(uint8_t *at, enum tlv_type type, const char *text)
{
    return text[0] ? put(at, type, text, strlen(text)) : at;
}

static uint8_t *put_details(uint8_t *at, const struct lldp_self *self)
{
    static const uint8_t capabilities[] = {0, CAPABILITY_BRIDGE, 0, CAPABILITY_BRIDGE};
    uint8_t address[12] = {1 + 4, FAMILY_IPV4, [6] = 1 /* on no numbered interface */};
    uint8_t vlan[6] = {0x00, 0x80, 0xC2, 1}; /* 802.1's port VLAN */

    store32(address + 2, self->ip);
    store16(vlan + 4, (uint16_t)self->vlan);
    at = put_text(at, TLV_PORT_DESCRIPTION, self->port->device);
    at = put_text(at, TLV_SYSTEM_NAME, self->name);
    at = put_text(at, TLV_SYSTEM_DESCRIPTION, LLDP_TRIBUTARY TRIB_BUILD_VERSION);
    at = put(at, TLV_CAPABILITIES, capabilities, sizeof capabilities);
    at = put(at, TLV_ADDRESS, address, sizeof address);
    return put(at, TLV_ORGANISATION, vlan, sizeof vlan);
}

unsigned lldp_write(const struct lldp_self *self, uint8_t frame[LLDP_FRAME_MAX])
{
    uint8_t chassis[1 + MAC_SIZE] = {CHASSIS_ID_MAC}, ttl[2], *at = frame + ETH_SIZE;
    char port[1 + sizeof self->port->name];

    memset(frame, 0, LLDP_FRAME_MAX);
    store_mac(frame, MAC_LLDP);
    store_mac(frame + ETH_SOURCE, self->source_mac);
    store16(frame + ETH_TYPE, TYPE_LLDP);
    store_mac(chassis + 1, mac_of_switch(self->ip));
    snprintf(port, sizeof port, "%c%s", PORT_ID_NAME, self->port->name);
    store16(ttl, (uint16_t)self->ttl_s);
    at = put(at, TLV_CHASSIS_ID, chassis, sizeof chassis);
    at = put_text(at, TLV_PORT_ID, port);
    at = put(at, TLV_TTL, ttl, sizeof ttl);
    if (self->ttl_s)
        at = put_details(at, self);

    unsigned length = (unsigned)(at - frame) + TLV_HEADER; /* the end is zeros */
    return length < ETH_FRAME_MIN ? ETH_FRAME_MIN : length;
}

static void read_text(char *out, const uint8_t *value, size_t length)
{
    char raw[NEIGHBOUR_TEXT_MAX + 1] = "";

    while (length && value[length - 1] == '\0')
        length--;
    for (size_t i = 0; i < length && i < NEIGHBOUR_TEXT_MAX; i++)
        raw[i] = (char)(value[i] == '\0' ? '?' : strchr("\t\r\n", value[i]) ? ' ' : value[i]);
    text_format(out, NEIGHBOUR_TEXT_MAX + 1, "%s", raw);
}

static void read_hex(char *out, const uint8_t *value, size_t length)
{
    for (size_t i = 0; i < length && i < NEIGHBOUR_TEXT_MAX / 3; i++)
        out += snprintf(out, sizeof ":ff", "%s%02x", i ? ":" : "", value[i]);
}

/* `value` starts with the family. */
static void read_address(char *out, const uint8_t *value, size_t length)
{
    if (value[0] == FAMILY_IPV4 && length == 1 + sizeof(struct in_addr))
        inet_ntop(AF_INET, value + 1, out, NEIGHBOUR_TEXT_MAX);
    else if (value[0] == FAMILY_IPV6 && length == 1 + sizeof(struct in6_addr))
        inet_ntop(AF_INET6, value + 1, out, NEIGHBOUR_TEXT_MAX);
    else
        read_hex(out, value + 1, length - 1);
}

static bool read_id(char *out, const uint8_t *value, size_t length, unsigned mac_subtype)
{
    if (length < 2)
        return false;
    if (value[0] == mac_subtype)
        read_hex(out, value + 1, length - 1);
    else if (value[0] == mac_subtype + 1)
        read_address(out, value + 1, length - 1);
    else
        read_text(out, value + 1, length - 1);
    return true;
}

static bool read_tlv(struct neighbour *heard, unsigned type, const uint8_t *value, size_t length)
{
    char *address = heard->texts[NEIGHBOUR_ADDRESS];

    if (type == TLV_CHASSIS_ID)
        return read_id(heard->texts[NEIGHBOUR_CHASSIS_ID], value, length, CHASSIS_ID_MAC);
    if (type == TLV_PORT_ID)
        return read_id(heard->texts[NEIGHBOUR_PORT_ID], value, length, PORT_ID_MAC);
    if (type == TLV_TTL && length < 2)
        return false;
    if (type == TLV_TTL)
        heard->expiry += load16(value) * SECOND;
    else if (type >= TLV_PORT_DESCRIPTION && type <= TLV_SYSTEM_DESCRIPTION)
        read_text(heard->texts[NEIGHBOUR_PORT_DESCRIPTION + type - TLV_PORT_DESCRIPTION], value, length);
    else if (type == TLV_ADDRESS && !address[0] && length > 2 && value[0] > 1 && value[0] < length)
        read_address(address, value + 1, value[0]);
    return true;
}

/* The first three TLVs are prescribed, and may not come again. */
static bool read_frame(struct neighbour *heard, const uint8_t *frame, size_t length)
{
    unsigned count = 0;

    if (length < ETH_SIZE || load16(frame + ETH_TYPE) != TYPE_LLDP)
        return false;
    for (size_t at = ETH_SIZE; at + TLV_HEADER <= length;) {
        unsigned type = load16(frame + at) >> TLV_LENGTH_BITS;
        size_t size = load16(frame + at) & ((1U << TLV_LENGTH_BITS) - 1);

        if (type == TLV_END)
            break;
        at += TLV_HEADER;
        count++;
        if ((count <= TLV_TTL ? type != count : type <= TLV_TTL) || at + size > length ||
            !read_tlv(heard, type, frame + at, size))
            return false;
        at += size;
    }
    return count >= TLV_TTL;
}

static bool same_sender(const struct neighbour *a, const struct neighbour *b)
{
    return strcmp(a->texts[NEIGHBOUR_CHASSIS_ID], b->texts[NEIGHBOUR_CHASSIS_ID]) == 0 &&
           strcmp(a->texts[NEIGHBOUR_PORT_ID], b->texts[NEIGHBOUR_PORT_ID]) == 0;
}

enum lldp_outcome lldp_hear(struct neighbours *neighbours, const uint8_t *frame, size_t length, uint64_t now)
{
    struct neighbour heard = {.expiry = now};

    if (!read_frame(&heard, frame, length))
        return LLDP_REFUSED;
    for (unsigned i = 0; i < neighbours->count; i++) {
        if (same_sender(neighbours->all[i], &heard)) {
            *neighbours->all[i] = heard;
            lldp_expire(neighbours, now);
            return LLDP_KNOWN;
        }
    }
    if (heard.expiry == now)
        return LLDP_KNOWN;

    struct neighbour *added = neighbours->count < LLDP_NEIGHBOURS ? malloc(sizeof *added) : NULL;
    if (!added)
        return LLDP_REFUSED;
    *added = heard;
    neighbours->all[neighbours->count++] = added;
    return LLDP_NEW;
}

bool lldp_has_tributary(const struct neighbours *neighbours)
{
    for (unsigned i = 0; i < neighbours->count; i++)
        if (lldp_is_tributary(neighbours->all[i]->texts[NEIGHBOUR_SYSTEM_DESCRIPTION]))
            return true;
    return false;
}

void lldp_expire(struct neighbours *neighbours, uint64_t now)
{
    unsigned kept = 0;

    for (unsigned i = 0; i < neighbours->count; i++) {
        if (neighbours->all[i]->expiry > now)
            neighbours->all[kept++] = neighbours->all[i];
        else
            free(neighbours->all[i]);
    }
    neighbours->count = kept;
}
