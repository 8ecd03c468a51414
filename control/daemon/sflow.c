#include "control/daemon/sflow.h"

#include "control/daemon/loop.h"
#include "dataplane/mirror/mirror.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define UNKNOWN UINT32_MAX /* a counter that the switch does not keep */

enum {
    DATAGRAM_MAX = 1400,
    HEADER_BYTES = 128, /* of each sampled packet */
    SAMPLE_MAX = 64 + HEADER_BYTES,
    RING_BYTES = 1 << 20,
    TICK_US = 100000,
    BATCH = 128, /* samples in one turn of the loop. More wait for HURRY_US */
    HURRY_US = 5000,
    CRC_SIZE = 4, /* which sFlow's lengths include */

    VERSION = 5,
    ADDRESS_IPV4 = 1,
    SAMPLE_FLOW = 1,
    SAMPLE_COUNTERS = 2,
    FLOW_RAW_HEADER = 1,
    HEADER_ETHERNET = 1,
    COUNTERS_GENERIC = 1,
    COUNTERS_PORT_NAME = 1005,
    IF_ETHERNET = 6,
    IF_FULL_DUPLEX = 1,
    IF_ADMIN_UP = 1,
    IF_OPER_UP = 2,
};

struct sflow {
    struct daemon *daemon;
    struct conf_sflow settings;
    int fd, last_error;
    struct mirror *mirror; /* NULL if it samples no packets */
    struct event *timer;
    uint64_t next_counters;
    uint32_t datagrams, flow_samples[DATAPLANE_PORTS], counter_samples[DATAPLANE_PORTS];

    size_t length, count_at;
    uint32_t samples;
    uint8_t datagram[DATAGRAM_MAX];
};

static void set_word(struct sflow *agent, size_t at, uint32_t word)
{
    word = htonl(word);
    memcpy(agent->datagram + at, &word, sizeof word);
}

/* Longer counters wrap, as sFlow's do. */
static void put_word(struct sflow *agent, uint64_t word)
{
    set_word(agent, agent->length, (uint32_t)word);
    agent->length += sizeof(uint32_t);
}

static void put_long(struct sflow *agent, uint64_t value)
{
    put_word(agent, value >> 32);
    put_word(agent, value);
}

static void put_bytes(struct sflow *agent, const void *bytes, size_t length)
{
    put_word(agent, length);
    memcpy(agent->datagram + agent->length, bytes, length);
    memset(agent->datagram + agent->length + length, 0, -length % 4);
    agent->length += length + -length % 4;
}

/* A sample or a record: its format, its length and its content. Returns where that starts. */
static size_t open_part(struct sflow *agent, uint32_t format)
{
    put_word(agent, format);
    put_word(agent, 0);
    return agent->length;
}

static void close_part(struct sflow *agent, size_t start)
{
    set_word(agent, start - sizeof(uint32_t), (uint32_t)(agent->length - start));
}

static void send_datagram(struct sflow *agent)
{
    struct sockaddr_in to = {.sin_family = AF_INET,
                             .sin_port = htons((uint16_t)agent->settings.udp_port),
                             .sin_addr = {htonl(agent->settings.collector)}};

    if (!agent->samples)
        return;
    set_word(agent, agent->count_at, agent->samples);
    agent->samples = 0;

    int error = sendto(agent->fd, agent->datagram, agent->length, 0, (struct sockaddr *)&to, sizeof to) < 0
                    ? errno
                    : 0;
    if (error == EAGAIN || error == ENOBUFS) /* the collector sees the gap in the numbers */
        return;
    if (error && error != agent->last_error)
        complain("warning: cannot send sFlow to %s: %s; check this machine's route to sflow_collector",
                 text_ip(agent->settings.collector).text, strerror(error));
    agent->last_error = error;
}

/* A port's ifIndex is its number plus 1. */
static size_t open_sample(struct sflow *agent, uint32_t format, uint32_t sequence, unsigned port)
{
    if (agent->length + SAMPLE_MAX > sizeof agent->datagram)
        send_datagram(agent);
    if (agent->samples++ == 0) {
        agent->length = 0;
        put_word(agent, VERSION);
        put_word(agent, ADDRESS_IPV4);
        put_word(agent, agent->daemon->conf->ip);
        put_word(agent, 0); /* the sub-agent */
        put_word(agent, ++agent->datagrams);
        put_word(agent, (dataplane_now() - agent->daemon->started) / MILLISECOND);
        agent->count_at = agent->length;
        put_word(agent, 0);
    }

    size_t start = open_part(agent, format);
    put_word(agent, sequence);
    put_word(agent, port + 1);
    return start;
}

static void add_flow_sample(struct sflow *agent, const struct mirror_record *packet)
{
    struct mirror_totals totals = mirror_totals(mirror_memory(agent->mirror), packet->port);
    size_t sample = open_sample(agent, SAMPLE_FLOW, ++agent->flow_samples[packet->port], packet->port);

    put_word(agent, agent->settings.sampling);
    put_word(agent, totals.seen);
    put_word(agent, totals.lost);
    put_word(agent, packet->port + 1U);
    put_word(agent, 0); /* the output is not known */
    put_word(agent, 1); /* records */

    size_t record = open_part(agent, FLOW_RAW_HEADER);
    put_word(agent, HEADER_ETHERNET);
    put_word(agent, packet->length + CRC_SIZE);
    put_word(agent, CRC_SIZE); /* stripped */
    put_bytes(agent, packet->data, packet->kept);
    close_part(agent, record);
    close_part(agent, sample);
}

static void put_direction(struct sflow *agent, uint64_t bytes, uint64_t packets, uint64_t discards)
{
    put_long(agent, bytes + packets * CRC_SIZE);
    put_word(agent, packets); /* all as unicast */
    put_word(agent, UNKNOWN); /* multicast */
    put_word(agent, UNKNOWN); /* broadcast */
    put_word(agent, discards);
    put_word(agent, UNKNOWN); /* errors */
}

static void add_counter_sample(struct sflow *agent, const struct port_status *port)
{
    size_t sample = open_sample(agent, SAMPLE_COUNTERS, ++agent->counter_samples[port->number], port->number);

    put_word(agent, 2); /* records */

    size_t record = open_part(agent, COUNTERS_GENERIC);
    put_word(agent, port->number + 1);
    put_word(agent, IF_ETHERNET);
    put_long(agent, 0); /* the speed is not known */
    put_word(agent, IF_FULL_DUPLEX);
    put_word(agent, IF_ADMIN_UP | (port->link_up ? IF_OPER_UP : 0));
    put_direction(agent, port->rx_bytes, port->rx_packets, port->rx_missed);
    put_word(agent, UNKNOWN); /* unknown protocols */
    put_direction(agent, port->tx_bytes, port->tx_packets, port->tx_dropped);
    put_word(agent, 1); /* promiscuous */
    close_part(agent, record);

    record = open_part(agent, COUNTERS_PORT_NAME);
    put_bytes(agent, port->name, strlen(port->name));
    close_part(agent, record);
    close_part(agent, sample);
}

/* Returns whether more may wait. */
static bool add_flow_samples(struct sflow *agent)
{
    struct mirror_ring *ring = NULL;

    for (unsigned i = 0; i < BATCH; i++) {
        const struct mirror_record *packet = mirror_oldest(mirror_memory(agent->mirror), &ring);

        if (!packet)
            return false;
        add_flow_sample(agent, packet);
        mirror_release(ring, packet);
    }
    return true;
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
    struct sflow *agent = context;
    bool behind = agent->mirror && add_flow_samples(agent);
    uint64_t now = dataplane_now(), interval = agent->settings.interval_ms * MILLISECOND;
    struct port_status port;

    (void)fd;
    (void)what;
    if (now >= agent->next_counters) {
        for (unsigned i = 0; dataplane_port_status(agent->daemon->dataplane, i, &port); i++)
            add_counter_sample(agent, &port);
        agent->next_counters += ((now - agent->next_counters) / interval + 1) * interval;
    }
    send_datagram(agent);
    evtimer_add(agent->timer, &(struct timeval){.tv_usec = behind ? HURRY_US : TICK_US});
}

static void destroy(struct sflow *agent)
{
    if (!agent)
        return;
    if (agent->timer)
        event_free(agent->timer);
    if (agent->mirror)
        dataplane_mirror_close(agent->daemon->dataplane, agent->mirror);
    if (agent->fd >= 0)
        close(agent->fd);
    free(agent);
}

static bool open_agent(struct sflow *agent, struct conf *conf)
{
    struct mirror_config config = {.directions[MIRROR_IN] = true,
                                   .sampling = agent->settings.sampling,
                                   .snap = HEADER_BYTES,
                                   .bytes = RING_BYTES};
    struct dataplane_error error;

    agent->fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    agent->timer = agent->fd < 0 ? NULL : evtimer_new(loop_base(agent->daemon->loop), on_tick, agent);
    if (!agent->timer || evtimer_add(agent->timer, &(struct timeval){0}) != 0)
        return conf_fail(conf, conf_setting(conf, "sflow_collector"),
                         "cannot start sFlow: %s; check ulimit -n", strerror(errno));
    if (!config.sampling)
        return true;
    agent->mirror = dataplane_mirror_open(agent->daemon->dataplane, &config, &error);
    return agent->mirror || conf_fail(conf, conf_setting(conf, "sflow_collector"), "%s", error.text);
}

bool sflow_prepare(struct daemon *daemon, struct conf *conf, struct sflow **agent)
{
    bool fits = daemon->sflow && memcmp(&daemon->sflow->settings, &conf->sflow, sizeof conf->sflow) == 0;

    *agent = fits ? daemon->sflow : NULL;
    if (fits || !conf->sflow.collector)
        return true;

    struct sflow *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return conf_fail(conf, NULL, "out of memory");
    *fresh = (struct sflow){.daemon = daemon, .settings = conf->sflow, .next_counters = dataplane_now()};
    if (!open_agent(fresh, conf)) {
        destroy(fresh);
        return false;
    }
    *agent = fresh;
    return true;
}

void sflow_settle(struct daemon *daemon, struct sflow *prepared, bool keep)
{
    if (prepared == daemon->sflow)
        return;
    destroy(keep ? daemon->sflow : prepared);
    if (keep)
        daemon->sflow = prepared;
}
