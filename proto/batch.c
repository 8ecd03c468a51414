#include "proto/batch.h"

#include "proto/number.h"

#include <netinet/udp.h>

struct msghdr *batch_expect(struct batch_message *message, struct iovec room)
{
    message->vector = room;
    message->header = (struct msghdr){.msg_name = &message->address,
                                      .msg_namelen = sizeof message->address,
                                      .msg_iov = &message->vector,
                                      .msg_iovlen = 1,
                                      .msg_control = message->control,
                                      .msg_controllen = sizeof message->control};
    return &message->header;
}

struct batch_notes batch_read_notes(struct batch_message *message)
{
    struct msghdr *header = &message->header;
    struct batch_notes notes = {0};

    for (struct cmsghdr *note = CMSG_FIRSTHDR(header); note; note = CMSG_NXTHDR(header, note)) {
        if (note->cmsg_level == IPPROTO_IP && note->cmsg_type == IP_TOS)
            notes.tos = *CMSG_DATA(note);
        else if (note->cmsg_level == IPPROTO_UDP && note->cmsg_type == UDP_GRO)
            memcpy(&notes.segment_size, CMSG_DATA(note), sizeof notes.segment_size);
    }
    return notes;
}

struct msghdr *batch_whole(struct batch_message *message, const struct peer *to, struct iovec packed,
                           const struct outgoing *first)
{
    uint16_t segment_size = WIRE_HEADER_SIZE + first->length;
    struct msghdr *header = batch_expect(message, packed);
    struct cmsghdr *note = (struct cmsghdr *)message->control;

    message->address = batch_address(to->ip, to->udp_port);
    memset(message->control, 0, sizeof message->control);
    header->msg_controllen = CMSG_SPACE(sizeof segment_size);
    note->cmsg_len = CMSG_LEN(sizeof segment_size);
    note->cmsg_level = IPPROTO_UDP;
    note->cmsg_type = UDP_SEGMENT;
    memcpy(CMSG_DATA(note), &segment_size, sizeof segment_size);
    return header;
}

struct mmsghdr *batch_apart(struct batch_singles *singles, const struct peer *to, struct iovec packed,
                            const struct outgoing *first)
{
    size_t size = WIRE_HEADER_SIZE + first->length;

    singles->address = batch_address(to->ip, to->udp_port);
    for (size_t i = 0, at = 0; at < packed.iov_len; i++, at += size) {
        singles->vectors[i] =
            (struct iovec){(uint8_t *)packed.iov_base + at, min_u64(size, packed.iov_len - at)};
        singles->messages[i] = (struct mmsghdr){.msg_hdr = {.msg_name = &singles->address,
                                                            .msg_namelen = sizeof singles->address,
                                                            .msg_iov = &singles->vectors[i],
                                                            .msg_iovlen = 1}};
    }
    return singles->messages;
}
