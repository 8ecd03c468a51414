#include "dataplane/telemetry/drop_log.h"

#include "dataplane/port/headers.h"
#include "dataplane/port/tag.h"

#include <netinet/in.h>
#include <stdio.h>

#define SAMPLE_INTERVAL (100 * MILLISECOND)

enum {
    READ_ATTEMPTS = 100, /* a writer that has lost its CPU is not waited for */
    ARP_SENDER_IP = 14,
    ARP_TARGET_IP = 24,
    ARP_SIZE = 28,
};

void drop_log_sample(struct drop_log *log, const uint8_t *data, size_t readable, size_t length)
{
    struct drop_sample sample = {(uint32_t)length, (uint32_t)RTE_MIN(readable, sizeof sample.bytes), {0}};
    uint64_t version = log->version, words[RTE_DIM(log->sample)];

    memcpy(sample.bytes, data, sample.kept);
    memcpy(words, &sample, sizeof words);
    log->version = version + 1;
    atomic_thread_fence(memory_order_release);
    for (size_t i = 0; i < RTE_DIM(words); i++)
        counter_set(&log->sample[i], words[i]);
    log->version = version + 2;
    log->next_sample = counter_get(&log->last) + SAMPLE_INTERVAL;
}

static struct drop_sample read_sample(const struct drop_log *log)
{
    struct drop_sample sample = {0};
    uint64_t words[RTE_DIM(log->sample)];

    for (unsigned attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        uint64_t version = log->version;

        for (size_t i = 0; i < RTE_DIM(words); i++)
            words[i] = counter_get(&log->sample[i]);
        atomic_thread_fence(memory_order_acquire);
        if (version % 2 == 0 && version == log->version) {
            memcpy(&sample, words, sizeof sample);
            break;
        }
    }
    return sample;
}

static void print_mac(FILE *out, const uint8_t *mac)
{
    for (unsigned i = 0; i < MAC_SIZE; i++)
        fprintf(out, i ? ":%02x" : "%02x", mac[i]);
}

static void print_ip(FILE *out, const char *before, const uint8_t *ip, const uint8_t *port)
{
    fprintf(out, "%s%u.%u.%u.%u", before, ip[0], ip[1], ip[2], ip[3]);
    if (port)
        fprintf(out, ":%u", load16(port));
}

static void print_ip4(FILE *out, const uint8_t *ip, size_t size)
{
    uint8_t protocol = ip[IP4_PROTOCOL];
    const char *name = protocol == IPPROTO_UDP    ? "UDP"
                       : protocol == IPPROTO_TCP  ? "TCP"
                       : protocol == IPPROTO_ICMP ? "ICMP"
                                                  : NULL;
    bool later_fragment = load16(ip + IP4_FRAGMENT) & IP4_FRAGMENT_MASK >> 1;
    bool has_ports = name && protocol != IPPROTO_ICMP && !later_fragment && ip4_header_size(ip) >= IP4_SIZE &&
                     ip4_header_size(ip) + UDP_LENGTH <= size;

    if (name)
        fprintf(out, ", %s", name);
    else
        fprintf(out, ", IP protocol %u", protocol);
    print_ip(out, " ", ip + IP4_SOURCE, has_ports ? ip + ip4_header_size(ip) : NULL);
    print_ip(out, " > ", ip + IP4_DESTINATION, has_ports ? ip + ip4_header_size(ip) + UDP_DESTINATION : NULL);
}

static void print_headers(FILE *out, const uint8_t *data, size_t size)
{
    size_t at = ETH_SIZE;

    print_mac(out, data + ETH_SOURCE);
    fputs(" > ", out);
    print_mac(out, data);
    for (; at < ETH_SIZE_MAX && at + VLAN_SIZE <= size && type_is_vlan(load16(data + at - 2));
         at += VLAN_SIZE)
        fprintf(out, ", VLAN %u", load16(data + at) & TAG_VLAN_MASK);

    uint16_t type = load16(data + at - 2);
    if (type == TYPE_IPV4 && at + IP4_SIZE <= size) {
        print_ip4(out, data + at, size - at);
    } else if (type == TYPE_ARP && at + ARP_SIZE <= size) {
        print_ip(out, ", ARP ", data + at + ARP_SENDER_IP, NULL);
        print_ip(out, " > ", data + at + ARP_TARGET_IP, NULL);
    } else {
        fprintf(out, ", type 0x%04x", type);
    }
    fputs(", ", out);
}

static void describe(const struct drop_sample *sample, struct port_drop_status *status)
{
    FILE *out = sample->length ? fmemopen(status->sample, sizeof status->sample, "w") : NULL;

    if (!out)
        return;
    if (sample->kept >= ETH_SIZE)
        print_headers(out, sample->bytes, sample->kept);
    fprintf(out, "%u bytes", sample->length);
    fclose(out);
    for (size_t i = 0; i < sample->kept; i++)
        snprintf(status->header + 2 * i, sizeof status->header - 2 * i, "%02x", sample->bytes[i]);
}

void drop_log_merge(const struct drop_log *const *logs, unsigned count, struct port_drop_status *status)
{
    struct drop_sample newest = {0};

    for (unsigned i = 0; i < count; i++) {
        uint64_t dropped = counter_get(&logs[i]->count);

        if (!dropped)
            continue;
        atomic_thread_fence(memory_order_acquire);

        uint64_t first = counter_get(&logs[i]->first), last = counter_get(&logs[i]->last);
        struct drop_sample sample = read_sample(logs[i]);
        if (sample.length && (!newest.length || last > status->last))
            newest = sample;
        status->first = status->count ? RTE_MIN(status->first, first) : first;
        status->last = RTE_MAX(status->last, last);
        status->count += dropped;
    }
    describe(&newest, status);
}
