#include "test/unit/dataplane/harness.h"

#include <poll.h>
#include <sched.h>
#include <stdlib.h>

enum {
    ECHOES_MAX = 1 << 15
};

struct harness harness;

struct host {
    struct host_config config;
    struct log *log;
    const struct order *order;
    unsigned echoed, received;
    struct mail echoes[ECHOES_MAX];
};

static void note(struct log *log, struct record record)
{
    record.sum = rig_sum(record.datagram.data, record.datagram.length, 0);
    log->records[log->count % RECORDS_MAX] = record;
    log->count++;
}

struct host *host_create(const struct host_config *config)
{
    static unsigned created;
    struct host *host = calloc(1, sizeof *host);

    host->config = *config;
    host->log = &harness.workers[created++ % 2];
    return host;
}

void host_destroy(struct host *host)
{
    free(host);
}

void host_receive(struct host *host, const struct incoming *datagrams, unsigned count, uint64_t now)
{
    (void)now;
    for (unsigned i = 0; i < count; i++)
        note(host->log, (struct record){.datagram = datagrams[i]});
}

void host_mail(struct host *host, const struct mail *mail, uint64_t now)
{
    (void)now;
    while (harness.stalled)
        sched_yield();
    if (mail->subject)
        host->order = mail->subject;
    else
        host->echoes[host->received++ % ECHOES_MAX] = *mail;
}

uint64_t host_flush(struct host *host, uint64_t now)
{
    const struct order *order = host->order;

    host->order = NULL;
    for (unsigned i = 0; order && i < order->peer_count; i++)
        host->config.outlet->send(host->config.outlet, &order->peers[i], order->burst, order->count);
    while (host->echoed < host->received &&
           host->config.post(host->config.context, &host->echoes[host->echoed % ECHOES_MAX]))
        host->echoed++;
    return host->echoed < host->received ? now : NEVER;
}

uint64_t host_drops(const struct host *host, enum wire_drop reason)
{
    (void)host;
    return 100 + reason;
}

void harness_start(struct dataplane_config *config)
{
    struct dataplane_error error = {0};

    config->workers = 2;
    config->adaptive = true;
    rig_start_eal();
    harness.dataplane = dataplane_create(config, &error);
    ck_assert_msg(harness.dataplane && dataplane_start(harness.dataplane, &error), "%s", error.text);
}

void harness_stop(void)
{
    ck_assert_uint_eq(dataplane_destroy(harness.dataplane), 0);
}

static void take_datagram(void *context, const struct peer *from, const uint8_t *data, size_t length)
{
    note(context, (struct record){.datagram = {.data = data, .length = (uint16_t)length}, .from = *from});
}

static void take_mail(void *context, const struct mail *mail)
{
    (void)context;
    if (mail->a != harness.mail_returned++)
        ck_abort_msg("mail %u came out of turn", mail->a);
}

void harness_serve(void)
{
    const struct dataplane_handlers handlers = {
        .context = &harness.control, .datagram = take_datagram, .mail = take_mail};
    static uint64_t deadline;

    if (poll(&(struct pollfd){.fd = dataplane_fd(harness.dataplane), .events = POLLIN}, 1, 1) > 0 ||
        dataplane_now() >= deadline)
        deadline = dataplane_service(harness.dataplane, &handlers, dataplane_now());
}

void harness_await(const struct log *log, unsigned count)
{
    while (log->count < count)
        harness_serve();
    ck_assert_uint_eq(log->count, count);
}

uint64_t harness_drops(const char *reason)
{
    struct drop_status status;

    for (unsigned i = 0; dataplane_drop_status(harness.dataplane, i, &status); i++)
        if (strcmp(status.name, reason) == 0)
            return status.count;
    ck_abort_msg("no drop is called %s", reason);
    return 0;
}

struct port_status harness_port(unsigned index)
{
    struct port_status status;

    ck_assert(dataplane_port_status(harness.dataplane, index, &status));
    return status;
}
