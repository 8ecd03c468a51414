#include "test/unit/manager/rack.h"

#include "proto/reduce.h"

#include <stdlib.h>

#define STEP (50 * MICROSECOND)

enum {
    SWITCH_IP = 100,
    CLIENT_UDP_PORT = 5000,
    TO_MANAGER = RACK_WORKERS,
};

/* A datagram or, with a kind, mail. */
struct parcel {
    struct list node;
    struct mail mail;
    unsigned worker;
    bool to_switch;
    struct datagram datagram;
};

struct rack rack;
static struct list parcels;
static size_t cells;

static struct parcel *add_parcel(void)
{
    struct parcel *parcel = calloc(1, sizeof *parcel);

    if (!parcel)
        abort();
    list_init(&parcel->node);
    list_append(&parcels, &parcel->node);
    return parcel;
}

static void post_to_worker(void *context, unsigned worker, const struct mail *mail)
{
    struct parcel *parcel = add_parcel();

    (void)context;
    parcel->mail = *mail;
    parcel->worker = worker;
}

static bool post_to_manager(void *context, const struct mail *mail)
{
    post_to_worker(context, TO_MANAGER, mail);
    return true;
}

static void add_datagram(bool to_switch, uint32_t ip, uint16_t udp_port, const struct outgoing *out)
{
    struct parcel *parcel = add_parcel();

    parcel->to_switch = to_switch;
    parcel->datagram.ip = ip;
    parcel->datagram.udp_port = udp_port;
    parcel->datagram.length = out->length;
    parcel->datagram.header = wire_decode(out->header);
    if (out->length)
        memcpy(parcel->datagram.payload, out->payload, out->length);
}

static void send_down(struct outlet *outlet, const struct peer *to, const struct outgoing *burst,
                      unsigned count)
{
    (void)outlet;
    for (unsigned i = 0; i < count; i++)
        add_datagram(false, to->ip, to->local_udp_port, &burst[i]);
}

static void send_up(struct outlet *outlet, const struct peer *to, const struct outgoing *burst,
                    unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        add_datagram(true, container_of(outlet, struct client, outlet) - rack.clients, to->udp_port,
                     &burst[i]);
}

static size_t encode(uint8_t *bytes, const struct datagram *datagram)
{
    wire_encode(bytes, &datagram->header);
    memcpy(bytes + WIRE_HEADER_SIZE, datagram->payload, datagram->length);
    return WIRE_HEADER_SIZE + datagram->length;
}

void rack_inject_bytes(uint32_t ip, uint16_t udp_port, const uint8_t *bytes, size_t length)
{
    struct peer from = {
        .ip = ip, .udp_port = CLIENT_UDP_PORT, .mtu = RACK_MTU, .local_udp_port = DEFAULT_UDP_PORT};
    uint8_t shard = udp_port - DEFAULT_UDP_PORT - 1;

    if (udp_port == DEFAULT_UDP_PORT)
        manager_receive(rack.manager, &from, bytes, length, rack.now);
    else
        host_receive(rack.workers[shard % RACK_WORKERS],
                     &(struct incoming){bytes, ip, CLIENT_UDP_PORT, length, shard, false}, 1, rack.now);
}

void rack_inject(const struct datagram *datagram)
{
    uint8_t bytes[WIRE_HEADER_SIZE + LIMIT_MTU_MAX];

    rack_inject_bytes(datagram->ip, datagram->udp_port, bytes, encode(bytes, datagram));
}

static void deliver_datagram(struct datagram *datagram, bool to_switch)
{
    uint8_t bytes[WIRE_HEADER_SIZE + LIMIT_MTU_MAX];

    if (datagram->ip >= RACK_CLIENTS) {
        rack.bytes_to_strangers += WIRE_HEADER_SIZE + datagram->length;
        rack.last_to_stranger = *datagram;
        return;
    }
    struct client *client = &rack.clients[datagram->ip];
    if (to_switch && (!client->tamper || client->tamper(datagram)))
        rack_inject(datagram);
    if (!to_switch && client->started)
        session_receive(
            &client->session,
            &(struct incoming){bytes, SWITCH_IP, datagram->udp_port, encode(bytes, datagram), 0, false}, 1,
            rack.now);
}

static void deliver(struct parcel *parcel)
{
    if (!parcel->mail.kind)
        deliver_datagram(&parcel->datagram, parcel->to_switch);
    else if (parcel->worker == TO_MANAGER)
        manager_mail(rack.manager, &parcel->mail, rack.now);
    else
        host_mail(rack.workers[parcel->worker], &parcel->mail, rack.now);
    free(parcel);
}

static uint64_t flush(void)
{
    uint64_t next = manager_flush(rack.manager, rack.now);

    for (unsigned i = 0; i < RACK_WORKERS; i++)
        next = min_u64(next, host_flush(rack.workers[i], rack.now));
    for (unsigned i = 0; i < RACK_CLIENTS; i++) {
        if (rack.clients[i].started)
            next = min_u64(next, session_flush(&rack.clients[i].session, rack.now));
    }
    return next;
}

void rack_run(uint64_t duration)
{
    for (uint64_t end = rack.now + duration; rack.now < end;) {
        while (!list_empty(&parcels))
            deliver(container_of(list_pop(&parcels), struct parcel, node));
        uint64_t next = flush();
        rack.now = max_u64(rack.now + STEP, list_empty(&parcels) ? min_u64(next, end) : 0);
    }
}

static void *allocate(void *context, size_t bytes)
{
    (void)context;
    cells++;
    return aligned_alloc(64, bytes);
}

static void release(void *context, void *memory)
{
    (void)context;
    cells--;
    free(memory);
}

static void ignore_line(void *context, const char *line)
{
    (void)context;
    (void)line;
}

void rack_open(void)
{
    static struct outlet outlet = {send_down};
    struct manager_env env = {.outlet = &outlet,
                              .post = post_to_worker,
                              .allocate = allocate,
                              .release = release,
                              .log = ignore_line};
    struct manager_config config = {.name = "leaf0",
                                    .udp_port = DEFAULT_UDP_PORT,
                                    .workers = RACK_WORKERS,
                                    .shards = RACK_WORKERS,
                                    .max_connections = RACK_CLIENTS,
                                    .pool_bytes = 16 << 20};

    memset(&rack, 0, sizeof rack);
    list_init(&parcels);
    rack.now = SECOND;
    rack.manager = manager_create(&config, &env, rack.now);
    for (unsigned i = 0; i < RACK_WORKERS; i++)
        rack.workers[i] = host_create(&(struct host_config){
            .max_connections = RACK_CLIENTS, .outlet = &outlet, .post = post_to_manager});
}

void rack_open_encrypted(void)
{
    static const struct tenant_config tenant = {.name = DEFAULT_TENANT, .key = {true, {7}}, .encrypt = true};
    struct failure why;

    rack_open();
    ck_assert_ptr_null(gcm_obstacle());
    ck_assert(manager_prepare_tenants(rack.manager, &tenant, 1, &why));
    manager_set_tenants(rack.manager, &tenant, 1, &(struct shared_key){0});
    rack.terms = (struct access_terms){tenant.key, PROTECTION_KEY};
}

void rack_close(void)
{
    for (struct client *client = rack.clients; client < rack.clients + RACK_CLIENTS; client++) {
        if (!client->started)
            continue;
        list_each (struct membership, membership, &client->session.memberships, node)
            membership_quit(&client->session, membership,
                            &(struct failure){FAULT_SYSTEM, "the test is over"});
        session_close(&client->session);
        client->started = false;
    }
    rack_run(2 * DEFAULT_TIMEOUT_MS * MILLISECOND);
    ck_assert_uint_eq(rack_connections(), 0);
    ck_assert_uint_eq(cells, 0);
    manager_destroy(rack.manager);
    for (unsigned i = 0; i < RACK_WORKERS; i++)
        host_destroy(rack.workers[i]);
}

struct client *rack_connect(unsigned index)
{
    struct client *client = &rack.clients[index];
    struct session_config config = {
        .outlet = &client->outlet,
        .address = {.ip = SWITCH_IP, .udp_port = DEFAULT_UDP_PORT, .mtu = RACK_MTU},
        .tenant = DEFAULT_TENANT,
        .terms = rack.terms,
        .timeout_ms = DEFAULT_TIMEOUT_MS,
        .receive_buffer = 4 << 20,
        .send_buffer = 4 << 20};

    client->outlet.send = send_up;
    client->started = true;
    session_init(&client->session, &config, rack.now);
    rack_run(MILLISECOND);
    return client;
}

struct client *rack_join(unsigned index, const char *name, unsigned rank, unsigned size)
{
    struct client *client = rack_connect(index);

    client->membership = (struct membership){
        .rank = rank, .size = size, .join_timeout_ms = DEFAULT_JOIN_TIMEOUT_MS, .nonce = 2U << index};
    strncpy(client->membership.key.name, name, LIMIT_NAME);
    session_join(&client->session, &client->membership, rack.now);
    rack_run(20 * MILLISECOND);
    return client;
}

static void finish(struct operation *operation, const struct failure *failure)
{
    container_of(operation, struct client, operation)->finished = !failure;
}

void rack_allreduce(struct client *client)
{
    ck_assert_int_eq(client->membership.state, MEMBERSHIP_SEALED);
    for (unsigned i = 0; i < RACK_COUNT; i++)
        client->numbers[i] = (int32_t)(i << client->membership.rank);
    client->finished = false;
    client->operation = (struct operation){.call = {COLLECTIVE_ALLREDUCE, REDUCE_I32, REDUCE_SUM, RACK_COUNT},
                                           .input = (uint8_t *)client->numbers,
                                           .output = (uint8_t *)client->numbers,
                                           .finish = finish};
    session_submit(&client->membership, &client->operation);
}

void rack_require_sum(const struct client *client)
{
    unsigned right = 0;

    ck_assert_msg(client->finished, "not finished: %s", client->membership.failure.text);
    for (int32_t i = 0; i < RACK_COUNT; i++)
        right += client->numbers[i] == 3 * i;
    ck_assert_uint_eq(right, RACK_COUNT);
}

size_t rack_connections(void)
{
    json_t *rows = manager_show_connections(rack.manager);
    size_t count = json_array_size(rows);

    json_decref(rows);
    return count;
}
