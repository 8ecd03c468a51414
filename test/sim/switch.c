#include "test/sim/switch.h"

#include "test/sim/disk.h"
#include "test/sim/secrecy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LINE = 64,
    POISON = 0xA5
};

struct letter {
    struct mail mail;
    struct sim_worker *worker;
    unsigned incarnation;
    bool to_worker;
};

static struct sim_switch *switch_of(struct node *node)
{
    return container_of(node, struct sim_switch, node);
}

static void deliver_letter(struct node *node, void *data)
{
    const struct letter *letter = data;

    if (!node->alive || letter->incarnation != switch_of(node)->incarnation)
        return;
    if (letter->to_worker)
        host_mail(letter->worker->host, &letter->mail, node->world->now);
    else
        manager_mail(switch_of(node)->manager, &letter->mail, node->world->now);
    world_poke(node);
}

static void send_letter(struct sim_worker *worker, const struct mail *mail, bool to_worker)
{
    struct sim_switch *self = worker->owner;
    struct world *world = self->node.world;
    struct letter *letter = allocate(sizeof *letter);
    uint64_t *last = to_worker ? &worker->inbox_at : &worker->outbox_at;

    *letter = (struct letter){*mail, worker, self->incarnation, to_worker};
    *last =
        max_u64(*last, world->now + (self->slow_mail ? world_scale(world, 0, 3 * MILLISECOND) : MICROSECOND));
    world_schedule(world, *last, &self->node, deliver_letter, letter);
}

static void post_to_worker(void *context, unsigned worker, const struct mail *mail)
{
    send_letter(&((struct sim_switch *)context)->workers[worker], mail, true);
}

static bool post_to_manager(void *context, const struct mail *mail)
{
    struct sim_worker *worker = context;

    if (worker->owner->slow_mail && world_chance(worker->owner->node.world, 0.1))
        return false;
    send_letter(worker, mail, false);
    return true;
}

/* The size is kept in the line before the memory. */
static void *pool_allocate(void *context, size_t bytes)
{
    struct sim_switch *self = context;
    uint8_t *memory = aligned_alloc(LINE, LINE + (bytes + LINE - 1) / LINE * LINE);

    if (!memory)
        abort();
    memcpy(memory, &bytes, sizeof bytes);
    memset(memory + LINE, POISON, min_u64(bytes, 256));
    self->memory += bytes;
    self->peak_memory = max_u64(self->peak_memory, self->memory);
    world_require(self->node.world, self->memory <= self->config.pool_bytes, "%s went past its pool",
                  self->config.name);
    return memory + LINE;
}

static void pool_release(void *context, void *memory)
{
    size_t bytes;

    memcpy(&bytes, (uint8_t *)memory - LINE, sizeof bytes);
    ((struct sim_switch *)context)->memory -= bytes;
    free((uint8_t *)memory - LINE);
}

static void use_uplinks(void *context, unsigned mask)
{
    const struct sim_switch *self = context;

    world_require(self->node.world, mask && !(mask >> self->config.parent_count), "%s chose uplinks %#x",
                  self->config.name, mask);
}

static void log_line(void *context, const char *line)
{
    const struct sim_switch *self = context;

    world_trace(self->node.world, "%s: %s", self->config.name, line);
}

static void receive(struct node *node, const struct packet *packet)
{
    struct sim_switch *self = switch_of(node);
    struct peer from = {.ip = packet->from->ip,
                        .udp_port = packet->from_port,
                        .mtu = self->port_mtu,
                        .local_udp_port = DEFAULT_UDP_PORT};

    if (node->received >= self->crash_at_packet) {
        switch_crash(self, self->downtime);
    } else if (packet->to_port != DEFAULT_UDP_PORT) {
        host_receive(self->workers[packet->datagrams->shard % self->config.workers].host, packet->datagrams,
                     packet->count, node->world->now);
    } else {
        for (unsigned i = 0; i < packet->count; i++)
            manager_receive(self->manager, &from, packet->datagrams[i].data, packet->datagrams[i].length,
                            node->world->now);
    }
}

static uint64_t run(struct node *node)
{
    struct sim_switch *self = switch_of(node);
    uint64_t next = manager_flush(self->manager, node->world->now);

    for (unsigned i = 0; i < self->config.workers; i++)
        next = min_u64(next, host_flush(self->workers[i].host, node->world->now));
    return next;
}

static const struct node_ops switch_ops = {receive, run};

void switch_start(struct sim_switch *self)
{
    struct world *world = self->node.world;
    struct manager_env env = {.outlet = &self->node.outlet,
                              .context = self,
                              .post = post_to_worker,
                              .allocate = pool_allocate,
                              .release = pool_release,
                              .use_uplinks = use_uplinks,
                              .log = log_line,
                              .programs = &self->programs,
                              .commit = self->disk ? disk_commit : NULL};

    world_trace(world, "%s starts", self->config.name);
    for (size_t i = 0; i < sizeof self->config.seed; i++)
        self->config.seed[i] = (uint8_t)world_random(world);
    for (unsigned i = 0; i < self->config.parent_count; i++)
        self->config.parents[i].mtu = self->port_mtu;
    for (unsigned i = 0; i < self->config.workers; i++) {
        struct host_config config = {.max_connections = self->config.max_connections,
                                     .outlet = &self->node.outlet,
                                     .post = post_to_manager,
                                     .context = &self->workers[i]};

        self->workers[i] = (struct sim_worker){.owner = self, .host = host_create(&config)};
    }
    secrecy_configure(world, &self->config);
    self->manager = manager_create(&self->config, &env, world->now);
    if (self->disk)
        disk_load(self);
    self->incarnation++;
    self->node.alive = true;
    world_poke(&self->node);
}

static void restart(struct node *node, void *data)
{
    struct sim_switch *self = switch_of(node);

    (void)data;
    switch_start(self);
    if (self->restarted)
        self->restarted(self);
}

void switch_crash(struct sim_switch *self, uint64_t downtime)
{
    struct world *world = self->node.world;

    if (!self->node.alive)
        return;
    world_trace(world, "%s goes down", self->config.name);
    self->node.alive = false;
    self->crash_at_packet = NEVER;
    manager_destroy(self->manager);
    for (unsigned i = 0; i < LIMIT_SHARDS; i++) {
        host_destroy(self->workers[i].host);
        self->workers[i].host = NULL;
    }
    if (downtime != NEVER)
        world_schedule(world, world->now + downtime, &self->node, restart, NULL);
}

static void add_switch(struct fabric *fabric, unsigned level, unsigned number)
{
    static const char *const kinds[] = {NULL, "leaf", "spine", "top"};
    struct sim_switch *self = &fabric->switches[fabric->count++];

    world_add(fabric->world, &self->node, &switch_ops);
    self->node.level = level;
    self->config = (struct manager_config){.udp_port = DEFAULT_UDP_PORT,
                                           .workers = 1,
                                           .shards = LIMIT_SHARDS,
                                           .max_connections = 300,
                                           .pool_bytes = 256 << 20,
                                           .uplink_timeout_ms = DEFAULT_UPLINK_TIMEOUT_MS};
    snprintf(self->config.name, sizeof self->config.name, "%s%u", kinds[level], number);
    self->port_mtu = 1500;
    self->crash_at_packet = NEVER;
}

static void add_parent(struct sim_switch *child, const struct sim_switch *parent)
{
    child->config.parents[child->config.parent_count++] = (struct peer){
        .ip = parent->node.ip, .udp_port = DEFAULT_UDP_PORT, .local_udp_port = DEFAULT_UDP_PORT};
}

void fabric_build(struct fabric *fabric, struct world *world, unsigned pods, unsigned leaves, unsigned spines)
{
    unsigned counts[] = {0, pods * leaves, pods * spines, pods > 1 ? spines : 0};

    *fabric = (struct fabric){world,
                              pods,
                              leaves,
                              spines,
                              counts[1],
                              0,
                              allocate((counts[1] + counts[2] + counts[3]) * sizeof(struct sim_switch))};
    for (unsigned level = 1; level <= 3; level++) {
        for (unsigned i = 0; i < counts[level]; i++)
            add_switch(fabric, level, i);
    }
    struct sim_switch *spine = fabric->switches + counts[1], *top = spine + counts[2];
    for (unsigned i = 0; i < counts[1] * spines; i++)
        add_parent(&fabric->switches[i / spines], &spine[i / spines / leaves * spines + i % spines]);
    for (unsigned i = 0; i < counts[2] && pods > 1; i++)
        add_parent(&spine[i], &top[i % spines]);
}

void fabric_start(struct fabric *fabric)
{
    for (unsigned i = 0; i < fabric->count; i++)
        switch_start(&fabric->switches[i]);
}

void fabric_destroy(struct fabric *fabric)
{
    for (unsigned i = 0; i < fabric->count; i++)
        switch_crash(&fabric->switches[i], NEVER);
    free(fabric->switches);
}

static void require_none(const struct sim_switch *self, json_t *rows, const char *key, const char *value)
{
    json_t *row;
    size_t index;

    json_array_foreach (rows, index, row)
        world_require(self->node.world, strcmp(json_string_value(json_object_get(row, key)), value) != 0,
                      "%s still has something %s", self->config.name, value);
    json_decref(rows);
}

void fabric_require_clean(struct fabric *fabric)
{
    for (const struct sim_switch *self = fabric->switches; self < fabric->switches + fabric->count; self++) {
        world_require(fabric->world, self->memory == 0, "%s still holds %zu bytes", self->config.name,
                      self->memory);
        if (!self->node.alive)
            continue;
        require_none(self, manager_show_groups(self->manager), "state", "active");
        require_none(self, manager_show_groups(self->manager), "state", "forming");
        require_none(self, manager_show_groups(self->manager), "state", "recovering");
        require_none(self, manager_show_connections(self->manager), "kind", "host");
    }
}
