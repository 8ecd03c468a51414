#include "proto/pack.h"

#include "proto/wire.h"

size_t pack_burst(struct pack *pack, const struct outgoing *burst, unsigned count)
{
    bool alike = pack->known && burst->length == pack->length && wire_is_shareable(burst);
    unsigned known = alike ? pack->known : 0;
    uint8_t *end = pack->bytes;

    pack->length = burst->length;
    for (unsigned i = 0; i < count; i++) {
        const struct outgoing *datagram = &burst[i];
        bool full = datagram->length == burst->length;

        memcpy(end, datagram->header, WIRE_HEADER_SIZE);
        if (datagram->length && !(full && i < known && pack->sources[i] == datagram->payload))
            memcpy(end + WIRE_HEADER_SIZE, datagram->payload, datagram->length);
        pack->sources[i] = full ? datagram->payload : NULL;
        end += WIRE_HEADER_SIZE + datagram->length;
    }
    pack->known = wire_is_shareable(burst) ? count : 0;
    return end - pack->bytes;
}
