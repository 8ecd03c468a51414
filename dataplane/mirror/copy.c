#include "dataplane/mirror/copy.h"

#include "dataplane/clocks.h"
#include "dataplane/port/ecn.h"
#include "dataplane/port/envelope.h"
#include "dataplane/port/offload.h"
#include "dataplane/port/tag.h"

#include <pcap/bpf.h>
#include <rte_random.h>

/* One mirror's work on one burst. */
struct job {
    const struct mirror *mirror;
    struct mirror_writer *writer;
    const struct port *port;
    enum mirror_direction direction;
    uint64_t time;
};

struct bytes {
    const uint8_t *data;
    unsigned length;
};

uint64_t mirror_draw_skip(unsigned sampling)
{
    return sampling > 1 ? rte_rand_max(2 * (uint64_t)sampling - 1) : 0;
}

/* False if none of the packets is to be taken. */
static inline bool begin(struct job *job, const struct queue *queue, unsigned index, uint64_t packets)
{
    struct mirror *mirror = queue->set->mirrors[index];
    struct mirror_writer *writer = &mirror->writers[queue->set->worker];
    unsigned port = queue->port->index;

    counter_add(&writer->ring->seen[port], packets);
    if (writer->skip[port] >= packets) {
        writer->skip[port] -= packets;
        return false;
    }
    job->mirror = mirror;
    job->writer = writer;
    job->port = queue->port;
    job->time = clock_wall();
    return true;
}

static bool has_room(const struct job *job, size_t kept)
{
    uint64_t used = job->writer->head - atomic_load_explicit(&job->writer->ring->tail, memory_order_acquire);

    return used <= job->mirror->memory.capacity - mirror_record_size(kept);
}

static void lose(const struct job *job)
{
    job->writer->unreported[job->port->index]++;
    counter_add(&job->writer->ring->lost[job->port->index], 1);
}

/* Whether the next packet is worth putting together. */
static bool wants_next(const struct job *job)
{
    const struct mirror_config *config = &job->mirror->config;
    uint64_t *skip = &job->writer->skip[job->port->index];

    if (*skip) {
        --*skip;
        return false;
    }
    *skip = mirror_draw_skip(config->sampling);
    if (config->filter_length || has_room(job, config->snap))
        return true;
    lose(job);
    return false;
}

static void keep(const struct job *job, struct bytes packet)
{
    const struct mirror_config *config = &job->mirror->config;
    struct mirror_writer *writer = job->writer;
    unsigned kept = RTE_MIN(packet.length, config->snap);

    if (config->filter_length && !bpf_filter(config->filter, packet.data, packet.length, packet.length))
        return;
    if (!has_room(job, config->snap)) {
        lose(job);
        return;
    }

    struct mirror_record *record =
        (void *)(writer->ring->records + writer->head % job->mirror->memory.capacity);
    *record = (struct mirror_record){.time = job->time,
                                     .lost = writer->unreported[job->port->index],
                                     .length = packet.length,
                                     .kept = (uint16_t)kept,
                                     .port = (uint8_t)job->port->index,
                                     .direction = (uint8_t)job->direction};
    memcpy(record->data, packet.data, kept);
    writer->unreported[job->port->index] = 0;
    writer->head += mirror_record_size(kept);
    atomic_store_explicit(&writer->ring->head, writer->head, memory_order_release);
}

static void finish_udp(uint8_t *data, unsigned length, unsigned start)
{
    offload_finish(data, length,
                   &(struct offload){.checksum_start = (uint16_t)start, .checksum_offset = UDP_CHECKSUM});
}

/* Does for a copy what a kernel or a NIC does for the frame. */
static struct bytes packet_of(const struct job *job, struct rte_mbuf *frame, unsigned index)
{
    uint8_t *out = job->writer->scratch;
    bool made_up = !job->port->bridges; /* its headers, by a port of kind udp */
    bool for_nic = job->direction == MIRROR_OUT && frame->ol_flags & RTE_MBUF_F_TX_UDP_CKSUM;
    unsigned length = 0;

    if (frame->ol_flags & FRAME_OFFLOADED) {
        length = offload_write(frame, index, out);
    } else if (frame->nb_segs == 1 && !made_up && !for_nic) {
        return (struct bytes){frame_data(frame), frame->pkt_len};
    } else {
        for (const struct rte_mbuf *part = frame; part && length + part->data_len <= FRAME_BATCH_MAX;
             part = part->next) {
            size_t size = frame->nb_segs == 1 ? frame->pkt_len : part->data_len;

            memcpy(out + length, frame_data(part), size);
            length += (unsigned)size;
        }
        if (made_up || for_nic)
            finish_udp(out, length, made_up ? ENVELOPE_UDP : frame->l2_len + frame->l3_len);
    }
    if (made_up)
        checksum_renew_ip4(out + ETH_SIZE);
    return (struct bytes){out, length};
}

static void copy_frames(const struct job *job, const struct passage *passage)
{
    for (unsigned i = 0; i < passage->count; i++)
        for (unsigned index = 0; index < offload_packets(passage->frames[i]); index++)
            if (wants_next(job))
                keep(job, packet_of(job, passage->frames[i], index));
}

void mirror_frames(const struct queue *queue, const struct passage *passage)
{
    struct job job = {.direction = passage->direction};

    for (unsigned bits = queue->rules.mirrors[passage->direction]; bits; bits &= bits - 1)
        if (begin(&job, queue, (unsigned)__builtin_ctz(bits), passage->packets))
            copy_frames(&job, passage);
}

static struct bytes wrap(const struct job *job, const struct queue *queue, const struct peer *to,
                         const struct outgoing *datagram, bool congested)
{
    uint8_t *out = job->writer->scratch + VLAN_SIZE;
    unsigned length = ENVELOPE_SIZE + outgoing_size(datagram);
    uint16_t tag = job->port->bridges ? queue_tag_for(queue, to) : 0;

    envelope_write(out, queue->set->ip, to, outgoing_size(datagram));
    memcpy(out + ENVELOPE_SIZE, datagram->header, WIRE_HEADER_SIZE);
    if (datagram->length)
        memcpy(out + ENVELOPE_SIZE + WIRE_HEADER_SIZE, datagram->payload, datagram->length);
    finish_udp(out, length, ENVELOPE_UDP);
    if (congested)
        ecn_mark(out, length);
    return tag ? (struct bytes){tag_insert(out, tag), length + VLAN_SIZE} : (struct bytes){out, length};
}

void mirror_burst(const struct queue *queue, const struct peer *to, const struct outgoing *burst,
                  unsigned count, bool congested)
{
    struct job job = {.direction = MIRROR_OUT};

    for (unsigned bits = queue->rules.mirrors[MIRROR_OUT]; bits; bits &= bits - 1) {
        if (!begin(&job, queue, (unsigned)__builtin_ctz(bits), count))
            continue;
        for (unsigned i = 0; i < count; i++)
            if (wants_next(&job))
                keep(&job, wrap(&job, queue, to, &burst[i], congested));
    }
}
