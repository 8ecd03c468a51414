/* Ports of kind linux: any kernel interface, with batches kept whole.
 *
 * Every frame shows in a ring of MTU-sized slots, so an empty poll is one load. Of a batch the ring gets only
 * the start. The kernel queues the whole on the socket, and the worker's recvmsg() makes the one copy, on the
 * switch's core. Where rmem_max leaves that queue too short, batches go to a second ring with large slots
 * instead. */
#include "dataplane/error.h"
#include "dataplane/mirror/copy.h"
#include "dataplane/port/drivers.h"
#include "dataplane/port/ecn.h"
#include "dataplane/port/envelope.h"
#include "dataplane/port/offload.h"
#include "dataplane/port/packet.h"
#include "dataplane/port/sockets.h"
#include "dataplane/port/tag.h"

#include <errno.h>

enum {
    FRAME_RING_BYTES = 4 << 20,
    BATCH_RING_BYTES = 8 << 20,
    SENDERS_MAX = 10,
    POLL_BYTES = 100000, /* two full batches, which are still in the cache when the engine reads them */
};

struct linux_port {
    struct packet_ring frames, batches;
    /* Frames that wait in a qdisc count against their socket's buffer, so a small wmem_max takes several
     * sockets. */
    int senders[SENDERS_MAX];
    unsigned sender_count;
    uint64_t missed;
};

static bool open_receivers(struct linux_port *self, int interface, unsigned mtu)
{
    unsigned longest = mtu + ETH_SIZE_MAX;

    if (!packet_ring_open(&self->frames, longest, FRAME_RING_BYTES))
        return false;
    if (socket_grow(self->frames.fd, SO_RCVBUF) >= SOCKET_BUFFER_WANTED)
        return packet_listen(self->frames.fd, interface, 0, UINT32_MAX);
    return packet_ring_open(&self->batches, FRAME_BATCH_MAX, BATCH_RING_BYTES) &&
           packet_listen(self->batches.fd, interface, longest + 1, UINT32_MAX) &&
           packet_listen(self->frames.fd, interface, 0, longest);
}

static bool open_senders(struct linux_port *self, int interface)
{
    unsigned room = socket_grow(self->frames.fd, SO_SNDBUF);

    self->senders[self->sender_count++] = self->frames.fd;
    while (room < SOCKET_BUFFER_WANTED && self->sender_count < SENDERS_MAX) {
        int fd = packet_socket();

        if (fd < 0)
            return false;
        self->senders[self->sender_count++] = fd;
        if (!packet_attach(fd, interface))
            return false;
        room += socket_grow(fd, SO_SNDBUF);
    }
    return true;
}

static bool linux_open(struct port *port, struct dataplane_error *error)
{
    struct linux_port *self = port->state;

    port->shared_transmit = true;
    port->takes_offloads = true;
    port->takes_udp_batches = socket_may_batch();
    if (!interface_claim(&port->interface, port->config.device, port->mtu, error))
        return false;
    if (!open_receivers(self, port->interface.index, port->mtu) || !open_senders(self, port->interface.index))
        return error_set(error, "cannot attach to \"%s\" by AF_PACKET: %s%s", port->config.device,
                         strerror(errno), errno == EMFILE ? ". Raise the limit with `ulimit -n`" : "");
    return true;
}

static void linux_close(struct port *port)
{
    struct linux_port *self = port->state;

    for (unsigned i = 1; i < self->sender_count; i++)
        socket_close(self->senders[i]);
    packet_ring_close(&self->frames);
    packet_ring_close(&self->batches);
}

static uint64_t linux_missed(struct port *port)
{
    struct linux_port *self = port->state;

    self->missed +=
        packet_missed(self->frames.fd) + (self->batches.memory ? packet_missed(self->batches.fd) : 0);
    return self->missed;
}

static int linux_descriptors(const struct port *port, unsigned queue, int fds[QUEUE_FDS])
{
    const struct linux_port *self = port->state;

    (void)queue;
    fds[0] = self->frames.fd;
    fds[1] = self->batches.fd;
    return self->batches.memory ? 2 : 1;
}

static bool arrived_before(const struct tpacket2_hdr *a, const struct tpacket2_hdr *b)
{
    return a->tp_sec != b->tp_sec ? a->tp_sec < b->tp_sec : a->tp_nsec < b->tp_nsec;
}

/* The ring whose frame came first, or NULL. */
static struct packet_ring *next_ring(struct linux_port *self)
{
    const struct tpacket2_hdr *frame = packet_ring_peek(&self->frames);
    const struct tpacket2_hdr *batch = packet_ring_peek(&self->batches);

    if (!batch)
        return frame ? &self->frames : NULL;
    if (!frame) /* both may have arrived between the two looks */
        frame = packet_ring_peek(&self->frames);
    return frame && arrived_before(frame, batch) ? &self->frames : &self->batches;
}

static unsigned linux_receive(struct queue *queue, struct rte_mbuf **frames)
{
    unsigned count = 0, bytes = 0;

    for (unsigned tries = 0; tries < QUEUE_BURST && bytes < POLL_BYTES; tries++) {
        struct packet_ring *ring = next_ring(queue->port->state);
        if (!ring)
            break;

        enum packet_outcome outcome = packet_ring_read(queue, ring, &frames[count]);
        if (outcome == PACKET_NO_MBUF)
            break;
        if (outcome == PACKET_TAKEN)
            bytes += frames[count++]->pkt_len;
    }
    return count;
}

/* Sends until one fails, and returns how many left. All the sockets feed one qdisc, so the order holds. */
static unsigned send_messages(const struct linux_port *self, struct mmsghdr *messages, unsigned count)
{
    unsigned sent = 0, sender = 0;
    bool retried = false;

    while (sent < count && sender < self->sender_count) {
        int result = sendmmsg(self->senders[sender], messages + sent, count - sent, 0);

        if (result > 0)
            sent += (unsigned)result;
        else if (errno == EAGAIN)
            sender++;
        else if (errno == ENETDOWN && !retried) /* it may be old news */
            retried = true;
        else
            break;
    }
    return sent;
}

/* As above, but goes on past a frame that is refused. Sets msg_len to 0 for each such. */
static unsigned send_each(const struct linux_port *self, struct mmsghdr *messages, unsigned count)
{
    unsigned sent = 0;

    for (unsigned at = 0; at < count; at++) {
        unsigned run = send_messages(self, messages + at, count - at);

        sent += run;
        at += run;
        if (at < count)
            messages[at].msg_len = 0;
    }
    return sent;
}

static unsigned linux_transmit(struct queue *queue, struct rte_mbuf **frames, unsigned count)
{
    struct virtio_net_hdr headers[QUEUE_BURST];
    struct iovec vectors[QUEUE_BURST][2];
    struct mmsghdr messages[QUEUE_BURST];

    for (unsigned i = 0; i < count; i++) {
        headers[i] = offload_to_kernel(frames[i]);
        vectors[i][0] = (struct iovec){&headers[i], sizeof headers[i]};
        vectors[i][1] = (struct iovec){frame_data(frames[i]), frames[i]->pkt_len};
        messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = vectors[i], .msg_iovlen = 2}};
    }
    send_each(queue->port->state, messages, count);

    unsigned sent = count;
    for (unsigned i = count; i-- > 0;) {
        if (messages[i].msg_len)
            rte_pktmbuf_free(frames[i]);
        else
            frames[--sent] = frames[i];
    }
    return sent;
}

/* A later socket is used only while the earlier ones are full. */
static size_t linux_backlog(struct queue *queue)
{
    const struct linux_port *self = queue->port->state;
    size_t bytes = socket_backlog(self->senders[0]);

    for (unsigned i = 1; bytes && i < self->sender_count; i++)
        bytes += socket_backlog(self->senders[i]);
    return bytes;
}

/* What the datagrams of a burst have in common. */
struct delivery {
    const struct port *port;
    const struct peer *to;
    uint16_t tag;
    bool congested;
};

struct prefix {
    uint8_t bytes[sizeof(struct virtio_net_hdr) + VLAN_SIZE + ENVELOPE_SIZE];
    struct iovec vectors[2];
};

/* One frame for `count` datagrams, which lie packed at `bytes`. */
static struct mmsghdr compose(struct prefix *prefix, const struct delivery *delivery,
                              const struct outgoing *burst, unsigned count, uint8_t *bytes)
{
    unsigned size = burst_size(burst, count), tag_size = delivery->tag ? VLAN_SIZE : 0;
    struct virtio_net_hdr offload = {
        .flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
        .gso_type = count > 1 ? VIRTIO_NET_HDR_GSO_UDP_L4 : VIRTIO_NET_HDR_GSO_NONE,
        .hdr_len = (uint16_t)(ENVELOPE_SIZE + tag_size),
        .gso_size = count > 1 ? (uint16_t)outgoing_size(burst) : 0,
        .csum_start = (uint16_t)(ENVELOPE_UDP + tag_size),
        .csum_offset = UDP_CHECKSUM,
    };
    uint8_t *envelope = prefix->bytes + sizeof offload + tag_size;

    memcpy(prefix->bytes, &offload, sizeof offload);
    envelope_write(envelope, delivery->port->switch_config->ip, delivery->to, size);
    if (delivery->congested)
        ecn_mark(envelope, ENVELOPE_SIZE);
    if (delivery->tag)
        tag_insert(envelope, delivery->tag);
    prefix->vectors[0] = (struct iovec){prefix->bytes, sizeof offload + offload.hdr_len};
    prefix->vectors[1] = (struct iovec){bytes, size};
    return (struct mmsghdr){.msg_hdr = {.msg_iov = prefix->vectors, .msg_iovlen = 2}};
}

static unsigned send_whole(const struct delivery *delivery, const struct outgoing *burst, unsigned count,
                           uint8_t *bytes)
{
    struct prefix prefix;
    struct mmsghdr message = compose(&prefix, delivery, burst, count, bytes);

    return send_messages(delivery->port->state, &message, 1) * count;
}

static unsigned send_singly(const struct delivery *delivery, const struct outgoing *burst, unsigned count,
                            uint8_t *bytes)
{
    struct prefix prefixes[LIMIT_BURST];
    struct mmsghdr messages[LIMIT_BURST];

    for (size_t i = 0; i < count; i++)
        messages[i] = compose(&prefixes[i], delivery, &burst[i], 1, bytes + i * outgoing_size(burst));
    return send_each(delivery->port->state, messages, count);
}

static void linux_send(struct queue *queue, const struct peer *to, const struct outgoing *burst,
                       unsigned count)
{
    struct port *port = queue->port;
    struct pack *pack = &queue->set->share.pack;
    const struct delivery delivery = {port, to, queue_tag_for(queue, to), ecn_congested(queue)};

    if (delivery.congested)
        counter_add(&queue->counters.ecn_marked, count);
    if (unlikely(queue->rules.mirrors[MIRROR_OUT]))
        mirror_burst(queue, to, burst, count, delivery.congested);
    pack_burst(pack, burst, count);
    if (count > 1 && atomic_load_explicit(&port->takes_udp_batches, memory_order_relaxed)) {
        unsigned sent = send_whole(&delivery, burst, count, pack->bytes);

        if (sent || errno != EINVAL) {
            queue_count_burst(queue, to, burst, count, sent);
            return;
        }
        port->takes_udp_batches = false; /* a kernel before 6.2 */
    }
    queue_count_burst(queue, to, burst, count, send_singly(&delivery, burst, count, pack->bytes));
}

const struct port_driver DRIVER_LINUX = {
    .check = interface_check,
    .state_size = sizeof(struct linux_port),
    .open = linux_open,
    .close = linux_close,
    .link_up = port_interface_up,
    .missed = linux_missed,
    .descriptors = linux_descriptors,
    .backlog = linux_backlog,
    .receive = linux_receive,
    .transmit = linux_transmit,
    .send = linux_send,
};
