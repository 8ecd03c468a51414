#include "test/sim/spaces/user.h"

#include "test/sim/secrecy.h"

void site_build(struct site *site, struct world *world, unsigned leaves, unsigned home)
{
    fabric_build(&site->fabric, world, 1, leaves, leaves > 1);
    site->home = &site->fabric.switches[home];
    disk_attach(&site->disk, site->home);
    for (unsigned i = 0; i < site->fabric.count; i++)
        site->fabric.switches[i].config.home = (struct home_config){site->home->node.ip, DEFAULT_UDP_PORT};
}

void site_destroy(struct site *site)
{
    fabric_destroy(&site->fabric);
    disk_destroy(&site->disk);
}

static bool is_surveyed(void *manager)
{
    return manager_surveyed(manager);
}

uint64_t site_total(struct site *site, const char *column)
{
    struct world *world = site->fabric.world;
    struct manager *manager = site->home->manager;
    uint64_t total = 0;
    size_t index;
    json_t *row;

    world_require(world,
                  manager_survey(manager, SURVEY_TOTALS) && world_run(world, SECOND, is_surveyed, manager),
                  "no survey");
    json_t *rows = manager_show_survey(manager, SURVEY_TOTALS);
    json_array_foreach (rows, index, row)
        total += json_integer_value(json_object_get(row, column));
    json_decref(rows);
    return total;
}

static void receive(struct node *node, const struct packet *packet)
{
    struct user *user = container_of(node, struct user, node);

    homes_receive(&user->homes, packet->datagrams, packet->count, node->world->now);
}

static uint64_t run(struct node *node)
{
    struct user *user = container_of(node, struct user, node);
    uint64_t next = user->act ? user->act(user) : NEVER;

    return min_u64(next, homes_flush(&user->homes, node->world->now));
}

void user_start(struct user *user, struct sim_switch *leaf, const char *tenant, uint32_t lease_ms)
{
    static const struct node_ops ops = {receive, run};
    static const uint32_t buffers[] = {2 * 212992, 8 << 20, 65536};
    struct world *world = leaf->node.world;
    uint32_t buffer = buffers[world_between(world, 0, 2)];

    world_add(world, &user->node, &ops);
    user->node.leaf = &leaf->node;
    session_init(
        &user->session,
        &(struct session_config){.outlet = &user->node.outlet,
                                 .address = {.ip = leaf->node.ip, .udp_port = DEFAULT_UDP_PORT, .mtu = 1500},
                                 .tenant = tenant,
                                 .terms = secrecy_terms(world),
                                 .timeout_ms = DEFAULT_TIMEOUT_MS,
                                 .receive_buffer = buffer,
                                 .send_buffer = buffer,
                                 .nonce = world_random(world)},
        world->now);
    homes_init(&user->homes, &user->session);
    user->spaces[DURABLE] = (struct space){.name = DEFAULT_SPACE, .wanted_lease_ms = lease_ms};
    user->spaces[VOLATILE] = (struct space){.name = VOLATILE_SPACE, .wanted_lease_ms = lease_ms};
    for (unsigned i = 0; i < SPACES; i++)
        space_open(&user->spaces[i], &user->homes);
    user->node.alive = true;
    world_poke(&user->node);
}

static void send_nothing(struct outlet *outlet, const struct peer *to, const struct outgoing *burst,
                         unsigned count)
{
    (void)outlet, (void)to, (void)burst, (void)count;
}

void user_stop(struct user *user, bool killed)
{
    if (!user->node.alive)
        return;
    user->node.alive = false;
    if (killed)
        user->node.outlet.send = send_nothing;
    for (unsigned i = 0; i < SPACES; i++)
        space_close(&user->spaces[i]);
    homes_flush(&user->homes, user->node.world->now);
    homes_close(&user->homes);
    session_close(&user->session);
}
