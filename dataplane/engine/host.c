#include "dataplane/engine/host_state.h"

#include <stdlib.h>
#include <string.h>

#define INSPECT_EVERY (250 * MILLISECOND)
#define ALIVE_EVERY (100 * MILLISECOND)

struct host *host_create(const struct host_config *config)
{
    size_t slots = (size_t)config->max_connections + LIMIT_PARENTS;
    struct host *host = calloc(1, sizeof *host + slots * LIMIT_SHARDS * sizeof(struct shard_path *));

    if (!host)
        return NULL;
    host->config = *config;
    agenda_init(&host->agenda);
    list_init(&host->detached);
    list_init(&host->woken);
    list_init(&host->watched);
    list_init(&host->outbox);
    list_init(&host->woken_tables);
    list_init(&host->timed_tables);
    return host;
}

void host_destroy(struct host *host)
{
    free(host);
}

uint64_t host_drops(const struct host *host, enum wire_drop reason)
{
    return counter_get(&host->drops[reason]);
}

static struct shard_path **place_of(struct host *host, size_t slot, unsigned shard)
{
    return &host->paths[slot * LIMIT_SHARDS + shard];
}

static bool post(struct host *host, struct mail mail)
{
    return host->config.post(host->config.context, &mail);
}

static struct shard_path *drop(struct host *host, enum wire_drop reason)
{
    counter_add(&host->drops[reason], 1);
    return NULL;
}

static struct shard_path *path_for(struct host *host, const struct incoming *datagram)
{
    if (datagram->length < WIRE_HEADER_SIZE)
        return drop(host, WIRE_DROP_SHORT);
    if (datagram->data[0] != WIRE_VERSION)
        return drop(host, WIRE_DROP_VERSION);

    struct wire_header header = wire_decode(datagram->data);
    if (header.slot >= host->config.max_connections + LIMIT_PARENTS || datagram->shard >= LIMIT_SHARDS)
        return drop(host, WIRE_DROP_CONNECTION);
    struct shard_path *found = *place_of(host, header.slot, datagram->shard);
    if (!found || found->path.config.tag != header.tag || found->path.config.peer.ip != datagram->ip ||
        found->path.config.peer.udp_port != datagram->udp_port)
        return drop(host, WIRE_DROP_CONNECTION);
    return found;
}

/* The transport and the engines only count their drops, so what they counted shows what a datagram met. */
static inline void report_drops(struct host *host, const struct incoming *datagram)
{
    /* Only this thread writes the counters, and they have no padding. */
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c) */
    if (memcmp(host->reported, host->drops, sizeof host->reported) == 0)
        return;
    for (enum wire_drop reason = 0; reason < WIRE_DROP_COUNT; reason++) {
        uint64_t count = counter_get(&host->drops[reason]) - host->reported[reason];

        host->reported[reason] += count;
        if (count && datagram && host->config.dropped)
            host->config.dropped(host->config.context, datagram, reason, count);
    }
}

void host_receive(struct host *host, const struct incoming *datagrams, unsigned count, uint64_t now)
{
    host->now = now;
    report_drops(host, NULL); /* of data that had been put aside */
    for (unsigned i = 0; i < count;) {
        const struct incoming *first = &datagrams[i];
        struct shard_path *found = path_for(host, first);

        i += found ? path_receive(&found->path, first, count - i, now) : 1;
        report_drops(host, first);
        if (found && found->path.heard_at >= found->alive_at &&
            post(host, (struct mail){.kind = MAIL_ALIVE, .a = found->slot, .b = found->path.config.tag}))
            found->alive_at = now + ALIVE_EVERY;
    }
}

static void attach(struct host *host, struct shard_path *attached)
{
    attached->path.config.outlet = host->config.outlet;
    attached->path.config.drops = host->drops;
    attached->alive_at = 0;
    agenda_add(&host->agenda, &attached->path);
    *place_of(host, attached->slot, attached->shard) = attached;
}

static void detach(struct host *host, struct shard_path *detached)
{
    *place_of(host, detached->slot, detached->shard) = NULL;
    agenda_remove(&detached->path);
    list_append(&host->detached, &detached->path.timed);
}

void host_mail(struct host *host, const struct mail *mail, uint64_t now)
{
    if (mail->kind == MAIL_ATTACH)
        attach(host, mail->subject);
    else if (mail->kind == MAIL_WINDOW)
        ((struct shard_path *)mail->subject)->path.config.window = mail->a;
    else if (mail->kind == MAIL_DETACH)
        detach(host, mail->subject);
    else if (mail->kind >= MAIL_TABLE_OPEN)
        tables_mail(host, mail, now);
    else
        instances_mail(host, mail);
}

static void report_stuck(struct host *host)
{
    list_each (struct shard_path, timed, &host->agenda.timed, path.timed) {
        struct mail mail = {
            .kind = MAIL_STUCK, .a = timed->slot, .b = timed->path.config.tag, .c = timed->shard};

        if (timed->path.stuck > timed->patience && post(host, mail))
            timed->path.stuck = 0;
    }
}

/* Once it is posted, the control thread may free the path at any moment. */
static bool give_back_paths(struct host *host)
{
    while (!list_empty(&host->detached)) {
        struct shard_path *path = container_of(list_pop(&host->detached), struct shard_path, path.timed);

        if (!post(host, (struct mail){.kind = MAIL_DETACHED, .subject = path})) {
            list_append(&host->detached, &path->path.timed);
            return false;
        }
    }
    return true;
}

uint64_t host_flush(struct host *host, uint64_t now)
{
    host->now = now;

    uint64_t deadline = min_u64(instances_flush(host, now), tables_flush(host, now));

    deadline = min_u64(deadline, agenda_flush(&host->agenda, now));
    if (now >= host->inspect_at) {
        host->inspect_at = now + INSPECT_EVERY;
        report_stuck(host);
    }
    return give_back_paths(host) ? deadline : min_u64(deadline, now + HOST_RETRY_POST);
}
