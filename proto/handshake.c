#include "proto/handshake.h"

#include "proto/codec.h"

static void protection_fields(struct codec *codec, struct handshake *handshake)
{
    codec_u8(codec, &handshake->protection);
    codec_require(codec, handshake->protection <= PROTECTION_ENCRYPTION);
    if (handshake->protection) {
        codec_bytes(codec, handshake->half, KEY_SIZE);
        codec_bytes(codec, handshake->proof, KEY_SIZE);
    }
}

static void fields(struct codec *codec, struct handshake *handshake)
{
    codec_u64(codec, &handshake->nonce);
    switch (handshake->kind) {
    case WIRE_HELLO:
        break;
    case WIRE_CHALLENGE:
        codec_u64(codec, &handshake->cookie);
        codec_u16(codec, &handshake->mtu);
        break;
    case WIRE_CONNECT:
        codec_u64(codec, &handshake->cookie);
        codec_u16(codec, &handshake->slot);
        codec_u8(codec, &handshake->role);
        codec_u32(codec, &handshake->timeout_ms);
        codec_u32(codec, &handshake->receive_buffer);
        protection_fields(codec, handshake);
        codec_text(codec, handshake->name, sizeof handshake->name);
        codec_require(codec, handshake->role == ROLE_HOST || handshake->role == ROLE_SWITCH);
        codec_require(codec, handshake->timeout_ms > 0 && handshake->timeout_ms <= LIMIT_TIMEOUT_MS);
        break;
    case WIRE_WELCOME:
        codec_u16(codec, &handshake->slot);
        codec_u32(codec, &handshake->tag);
        protection_fields(codec, handshake);
        codec_text(codec, handshake->name, sizeof handshake->name);
        break;
    case WIRE_REFUSE:
        codec_failure(codec, &handshake->failure);
        codec_require(codec, handshake->failure.fault != FAULT_NONE);
        break;
    default:
        codec->broken = true;
    }
}

size_t handshake_write(struct handshake *handshake, uint8_t *out, size_t size)
{
    struct codec codec = {.output = out, .size = size};

    fields(&codec, handshake);
    return codec.used;
}

void handshake_send(struct outlet *outlet, const struct peer *to, struct handshake *handshake, size_t size)
{
    uint8_t payload[LIMIT_MTU_MAX];
    struct outgoing out = {.payload = payload, .length = (uint16_t)(size - WIRE_HEADER_SIZE)};

    memset(payload, 0, out.length);
    handshake_write(handshake, payload, out.length);
    wire_encode(out.header, &(struct wire_header){.kind = handshake->kind, .flags = handshake->flags});
    outlet->send(outlet, to, &out, 1);
}

bool handshake_read(struct handshake *handshake, const uint8_t *data, size_t length)
{
    struct wire_header header = wire_decode(data);
    struct codec codec = {.input = data + WIRE_HEADER_SIZE, .size = length - WIRE_HEADER_SIZE};

    *handshake = (struct handshake){.kind = header.kind, .flags = header.flags};
    fields(&codec, handshake);
    return !codec.broken;
}

void handshake_reset(struct outlet *outlet, const struct peer *to, uint16_t slot, uint32_t tag)
{
    struct outgoing out = {0};

    wire_encode(out.header, &(struct wire_header){.kind = WIRE_RESET, .slot = slot, .tag = tag});
    outlet->send(outlet, to, &out, 1);
}
