#include "dataplane/port/packet.h"

#include "dataplane/port/offload.h"
#include "dataplane/port/sockets.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <sys/mman.h>

enum {
    SMALL_BLOCK = 64 << 10,
    LARGE_BLOCK = 1 << 20,
};

int packet_socket(void)
{
    int fd = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd >= 0 && !socket_set(fd, SOL_PACKET, PACKET_VNET_HDR, 1)) {
        socket_close(fd);
        return -1;
    }
    return fd;
}

static bool bind_to(int fd, int interface, uint16_t protocol)
{
    struct sockaddr_ll address = {
        .sll_family = AF_PACKET, .sll_protocol = htobe16(protocol), .sll_ifindex = interface};
    return bind(fd, (struct sockaddr *)&address, sizeof address) == 0;
}

bool packet_attach(int fd, int interface)
{
    return bind_to(fd, interface, 0);
}

static bool filter_by_length(int fd, unsigned shortest, unsigned longest)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_LEN, 0),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, shortest, 0, 2),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, longest, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    struct sock_fprog program;

    memset(&program, 0, sizeof program);
    program.len = RTE_DIM(code);
    program.filter = code;
    return (shortest == 0 && longest == UINT32_MAX) ||
           setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) == 0;
}

bool packet_listen(int fd, int interface, unsigned shortest, unsigned longest)
{
    /* Unlike the interface's flag, this ends with the socket, even if tribd is killed. */
    struct packet_mreq promiscuous = {.mr_ifindex = interface, .mr_type = PACKET_MR_PROMISC};

    return filter_by_length(fd, shortest, longest) && socket_set(fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, 1) &&
           socket_set(fd, SOL_PACKET, PACKET_AUXDATA, 1) &&
           setsockopt(fd, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &promiscuous, sizeof promiscuous) == 0 &&
           bind_to(fd, interface, ETH_P_ALL);
}

unsigned packet_missed(int fd)
{
    struct tpacket_stats stats = {0};
    socklen_t size = sizeof stats;

    getsockopt(fd, SOL_PACKET, PACKET_STATISTICS, &stats, &size);
    return stats.tp_drops;
}

/* The kernel takes the outer VLAN tag off every frame that it receives. */
static void restore_tag(struct rte_mbuf *frame, struct virtio_net_hdr *header,
                        const struct tpacket_auxdata *notes)
{
    frame->data_off -= VLAN_SIZE;
    frame_set_length(frame, frame->pkt_len + VLAN_SIZE);

    uint8_t *data = frame_data(frame);
    memmove(data, data + VLAN_SIZE, ETH_TYPE);
    store16(data + ETH_TYPE, notes->tp_status & TP_STATUS_VLAN_TPID_VALID ? notes->tp_vlan_tpid : TYPE_VLAN);
    store16(data + ETH_SIZE, notes->tp_vlan_tci);
    header->csum_start += VLAN_SIZE;
}

/* For a frame that could not be read, and so gives no sample. */
static enum packet_outcome drop(struct queue *queue, struct rte_mbuf *frame, enum frame_drop reason)
{
    queue_count_drops(queue, reason, 1, NULL);
    rte_pktmbuf_free(frame);
    return PACKET_DROPPED;
}

static enum packet_outcome annotate(struct queue *queue, struct rte_mbuf *frame,
                                    struct virtio_net_hdr *header, const struct tpacket_auxdata *notes)
{
    if (notes->tp_status & TP_STATUS_VLAN_VALID)
        restore_tag(frame, header, notes);
    if (offload_from_kernel(frame, header))
        return PACKET_TAKEN;
    queue_drop(queue, DROP_OFFLOAD, frame);
    return PACKET_DROPPED;
}

enum packet_outcome packet_read(struct queue *queue, int fd, struct rte_mbuf **frame)
{
    *frame = frame_new(queue->port->pools, FRAME_BATCH_MAX);
    if (!*frame)
        return PACKET_NO_MBUF;

    struct virtio_net_hdr header;
    struct tpacket_auxdata notes = {0};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof notes)];
    struct iovec vectors[] = {{&header, sizeof header}, {frame_data(*frame), FRAME_BATCH_MAX}};
    struct msghdr message = {.msg_iov = vectors,
                             .msg_iovlen = RTE_DIM(vectors),
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t length = recvmsg(fd, &message, 0);

    /* A link that went down is reported once, ahead of the frames that wait. */
    if (length < 0 && errno == ENETDOWN)
        length = recvmsg(fd, &message, 0);
    if (length < 0 && errno == EINVAL)
        return drop(queue, *frame, DROP_OFFLOAD);
    if (length < (ssize_t)sizeof header) {
        rte_pktmbuf_free(*frame);
        return PACKET_ABSENT;
    }
    if (message.msg_flags & MSG_TRUNC)
        return drop(queue, *frame, DROP_OVERSIZE);
    if (CMSG_FIRSTHDR(&message))
        memcpy(&notes, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof notes);
    frame_set_length(*frame, (size_t)length - sizeof header);
    return annotate(queue, *frame, &header, &notes);
}

static size_t ring_bytes(const struct packet_ring *ring)
{
    return (size_t)ring->shape.tp_block_size * ring->shape.tp_block_nr;
}

/* Version 2, because version 3 holds frames back until a block fills or a timer fires. */
bool packet_ring_open(struct packet_ring *ring, unsigned longest, unsigned bytes)
{
    unsigned slot = RTE_ALIGN_CEIL(longest + PACKET_SLOT_OVERHEAD, RTE_CACHE_LINE_SIZE);
    unsigned block = slot < SMALL_BLOCK ? SMALL_BLOCK : LARGE_BLOCK;

    ring->shape = (struct tpacket_req){
        .tp_block_size = block,
        .tp_block_nr = bytes / block,
        .tp_frame_size = slot,
        .tp_frame_nr = bytes / block * (block / slot),
    };
    ring->fd = packet_socket();
    if (ring->fd < 0 || !socket_set(ring->fd, SOL_PACKET, PACKET_VERSION, TPACKET_V2) ||
        !socket_set(ring->fd, SOL_PACKET, PACKET_COPY_THRESH, 1) ||
        setsockopt(ring->fd, SOL_PACKET, PACKET_RX_RING, &ring->shape, sizeof ring->shape) != 0)
        return false;

    void *memory = mmap(NULL, ring_bytes(ring), PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
    if (memory == MAP_FAILED)
        return false;
    ring->memory = memory;
    ring->head = memory;
    return true;
}

void packet_ring_close(struct packet_ring *ring)
{
    if (ring->memory)
        munmap(ring->memory, ring_bytes(ring));
    socket_close(ring->fd);
}

static void advance(struct packet_ring *ring)
{
    const struct tpacket_req *shape = &ring->shape;

    __atomic_store_n(&ring->head->tp_status, TP_STATUS_KERNEL, __ATOMIC_RELEASE);
    if ((++ring->slot + 1) * shape->tp_frame_size > shape->tp_block_size) {
        ring->slot = 0;
        ring->block = (ring->block + 1) % shape->tp_block_nr;
    }
    ring->head = (void *)(ring->memory + (size_t)ring->block * shape->tp_block_size +
                          (size_t)ring->slot * shape->tp_frame_size);
}

static enum packet_outcome copy_slot(struct queue *queue, const struct tpacket2_hdr *slot,
                                     struct rte_mbuf **frame)
{
    const uint8_t *data = (const uint8_t *)slot + slot->tp_mac;
    struct tpacket_auxdata notes = {
        .tp_status = slot->tp_status, .tp_vlan_tci = slot->tp_vlan_tci, .tp_vlan_tpid = slot->tp_vlan_tpid};
    struct virtio_net_hdr header;

    if (slot->tp_len > FRAME_BATCH_MAX)
        return drop(queue, NULL, DROP_OVERSIZE);
    if (slot->tp_snaplen < slot->tp_len)
        return drop(queue, NULL, DROP_RX_FULL);
    *frame = frame_new(queue->port->pools, slot->tp_len);
    if (!*frame)
        return PACKET_NO_MBUF;
    memcpy(&header, data - sizeof header, sizeof header);
    memcpy(frame_data(*frame), data, slot->tp_len);
    return annotate(queue, *frame, &header, &notes);
}

enum packet_outcome packet_ring_read(struct queue *queue, struct packet_ring *ring, struct rte_mbuf **frame)
{
    enum packet_outcome outcome = ring->head->tp_status & TP_STATUS_COPY
                                      ? packet_read(queue, ring->fd, frame)
                                      : copy_slot(queue, ring->head, frame);

    if (outcome != PACKET_NO_MBUF)
        advance(ring);
    return outcome;
}
