/* A seal on its way down: this switch finds its children, admits the group, opens its lanes and passes
 * the seal on. */
#include "control/manager/state.h"

#include <malloc.h>
#include <stdlib.h>

struct child {
    struct connection *connection;
    struct claim *claim; /* a host's */
    uint16_t lowest_rank, rank_count;
};

struct sealing {
    struct manager *manager;
    struct connection *parent;
    const struct seal *seal;
    const struct group_kind *kind;
    bool has_hosts;
    unsigned count; /* may pass LIMIT_CHILDREN, and then the rest are not stored */
    struct child children[LIMIT_CHILDREN];
    uint16_t child_of[LIMIT_RANKS];
};

static void add_child(struct sealing *sealing, struct child child)
{
    if (sealing->count < LIMIT_CHILDREN)
        sealing->children[sealing->count] = child;
    sealing->count++;
}

static bool add_hosts(struct sealing *sealing, const struct branch *branch)
{
    struct formation *formation = formation_by_ticket(sealing->manager, branch->id.ticket);

    if (sealing->has_hosts) /* a leaf has one branch */
        return false;
    sealing->has_hosts = true;
    if (formation)
        formation_refresh(sealing->manager, formation);
    if (!formation || !formation->offered || branch->version < formation->hosts_version)
        return false;
    list_each (struct claim, claim, &formation->claims, in_formation) {
        if (claim->counted)
            add_child(sealing,
                      (struct child){claim->connection, claim, ranks_lowest(&claim->offer.ranks), 1});
    }
    return true;
}

static uint32_t next_hop(const struct manager *manager, const struct branch *branch)
{
    return branch->via && branch->via != manager->id ? branch->via : branch->id.leaf;
}

static bool add_switch(struct sealing *sealing, const struct branch *branch)
{
    struct connection *connection = connection_to_child(sealing->manager, next_hop(sealing->manager, branch));

    for (unsigned i = 0; i < min_u64(sealing->count, LIMIT_CHILDREN); i++) {
        struct child *child = &sealing->children[i];

        if (child->connection == connection) {
            child->lowest_rank = min_u64(child->lowest_rank, branch->lowest_rank);
            child->rank_count += branch->rank_count;
            return true;
        }
    }
    if (connection)
        add_child(sealing, (struct child){connection, NULL, branch->lowest_rank, branch->rank_count});
    return connection;
}

/* False if the offers or links that the root planned with have changed since. */
static bool find_children(struct sealing *sealing)
{
    for (unsigned i = 0; i < sealing->seal->branch_count; i++) {
        const struct branch *branch = &sealing->seal->branches[i];

        if (!(branch->id.leaf == sealing->manager->id ? add_hosts(sealing, branch)
                                                      : add_switch(sealing, branch)))
            return false;
    }
    return true;
}

static int by_lowest_rank(const void *left, const void *right)
{
    return ((const struct child *)left)->lowest_rank - ((const struct child *)right)->lowest_rank;
}

/* A branch's lowest rank is placed first, and the others follow it. */
static void place_ranks(struct sealing *sealing)
{
    const struct seal *seal = sealing->seal;

    for (unsigned rank = 0; rank < LIMIT_RANKS; rank++)
        sealing->child_of[rank] = sealing->count;
    for (unsigned i = 0; i < sealing->count; i++) {
        const struct child *child = &sealing->children[i];

        for (unsigned j = 0; j < seal->branch_count && !child->claim; j++) {
            if (next_hop(sealing->manager, &seal->branches[j]) == child->connection->switch_id)
                sealing->child_of[seal->branches[j].lowest_rank] = i;
        }
    }
    for (unsigned rank = 0; rank < seal->size; rank++)
        sealing->child_of[rank] = sealing->child_of[seal->branch_of[rank]];
    for (unsigned i = 0; i < sealing->count; i++) {
        if (sealing->children[i].claim)
            sealing->child_of[sealing->children[i].lowest_rank] = i;
    }
}

static void take_seat(struct manager *manager, struct group *group, struct seat *seat,
                      struct connection *connection, uint32_t stream)
{
    *seat = (struct seat){.group = group, .connection = connection, .stream = stream};
    list_init(&seat->in_connection);
    list_init(&seat->by_stream);
    if (!connection)
        return;
    group->spans_switches |= connection->kind != CONNECTION_HOST;
    list_append(&connection->seats, &seat->in_connection);
    list_append(&manager->seats_by_stream[connection_bucket(connection, stream)], &seat->by_stream);
}

static void charge(struct group *group, void *block)
{
    group->heap_bytes += malloc_usable_size(block);
    group->usage->heap_bytes += malloc_usable_size(block);
}

static struct group *create_group(struct sealing *sealing)
{
    const struct seal *seal = sealing->seal;
    struct group *group = calloc(1, sizeof *group + sealing->count * sizeof *group->children);

    if (!group)
        return NULL;
    group->summary = (struct summary){.key = seal->key,
                                      .roster = seal->roster,
                                      .epoch = seal->epoch,
                                      .size = seal->size,
                                      .layout = seal->layout,
                                      .recipe = seal->recipe,
                                      .sealed_at = sealing->manager->clock.real};
    memcpy(group->summary.root, seal->root, sizeof seal->root);
    group->kind = sealing->kind;
    group->outline = strdup(seal->outline);
    group->usage = usage_of(sealing->manager, seal->key.tenant);
    group->usage->groups++;
    charge(group, group);
    charge(group, group->outline);
    group->child_count = sealing->count;
    take_seat(sealing->manager, group, &group->parent, sealing->parent, seal->stream);
    qsort(sealing->children, sealing->count, sizeof *sealing->children, by_lowest_rank);
    place_ranks(sealing);
    for (unsigned i = 0; i < sealing->count; i++) {
        const struct child *child = &sealing->children[i];

        take_seat(sealing->manager, group, &group->children[i], child->connection,
                  ++child->connection->next_stream);
        group->children[i].lowest_rank = child->lowest_rank;
        group->children[i].rank_count = child->rank_count;
    }
    list_init(&group->node);
    list_append(&sealing->manager->groups, &group->node);
    return group;
}

static bool link_seat(struct sealing *sealing, const struct seat *seat, unsigned shard,
                      struct lane_link *link)
{
    link->stream = seat->stream;
    link->host = seat->connection->kind == CONNECTION_HOST;
    link->path = connection_path(sealing->manager, seat->connection, shard, sealing->seal->layout.lanes);
    return link->path;
}

static bool open_lane(struct sealing *sealing, struct group *group, unsigned lane)
{
    struct manager *manager = sealing->manager;
    const struct seal *seal = sealing->seal;
    unsigned shard = seal_shard(seal, lane);
    struct lane_link children[LIMIT_CHILDREN];
    struct lane_place place = {.lane = lane,
                               .chunk_size = seal->layout.chunk_size,
                               .start = seal->start[lane],
                               .children = children,
                               .child_count = group->child_count,
                               .size = seal->size,
                               .child_of = sealing->child_of};
    bool linked = !sealing->parent || link_seat(sealing, &group->parent, shard, &place.parent);

    for (unsigned i = 0; i < group->child_count && linked; i++)
        linked = link_seat(sealing, &group->children[i], shard, &children[i]);
    struct operator_holds holds = {0};
    struct instance *instance = linked && operators_hold(manager, &seal->key, &seal->recipe.operators, &holds)
                                    ? group->kind->create(manager, seal, &place)
                                    : NULL;
    if (instance)
        group->lanes[lane] =
            pool_open(&manager->pool, seal->key.tenant, instance, shard % manager->config.workers,
                      group->kind->cell_size(seal, group->child_count));
    if (!group->lanes[lane]) {
        operators_release(&holds);
        free(instance);
        return false;
    }
    group->lanes[lane]->group = group;
    group->lanes[lane]->operators = holds;
    charge(group, instance);
    return true;
}

static void pass_down(struct sealing *sealing, const struct group *group)
{
    const struct seal *seal = sealing->seal;
    struct message message = {.kind = MESSAGE_SEAL, .seal = *seal};

    for (unsigned i = 0; i < sealing->count; i++) {
        const struct child *child = &sealing->children[i];

        message.seal.stream = group->children[i].stream;
        message.seal.branch_count = 0;
        message.seal.outline[0] = (char)(child->claim ? '\0' : seal->outline[0]);
        if (child->claim) {
            message.seal.branches[message.seal.branch_count++] =
                (struct branch){.id = child->claim->offer.id};
            claim_remove(sealing->manager, child->claim);
        }
        for (unsigned j = 0; j < seal->branch_count && !child->claim; j++) {
            if (next_hop(sealing->manager, &seal->branches[j]) == child->connection->switch_id)
                message.seal.branches[message.seal.branch_count++] = seal->branches[j];
        }
        channel_send(&child->connection->channel, &message);
    }
}

static bool admit(struct sealing *sealing, struct failure *refusal)
{
    const struct seal *seal = sealing->seal;

    if (sealing->count > LIMIT_CHILDREN) {
        *refusal = failure_of(
            FAULT_REFUSED,
            "takes %d ranks and switches of one group at most, not %u; spread them over more leaves",
            LIMIT_CHILDREN, sealing->count);
        return false;
    }
    if (!pool_knows(&sealing->manager->pool, seal->key.tenant, refusal) ||
        !access_agrees(sealing->manager, seal, refusal) ||
        !operators_admit(sealing->manager, seal, refusal) ||
        !usage_admits_group(sealing->manager, seal->key.tenant, refusal))
        return false;
    const struct group_kind *kind = sealing->kind;
    struct appetite appetite = kind->appetite ? kind->appetite(seal, sealing->count) : APPETITE_OF_A_WINDOW;
    return pool_admits(&sealing->manager->pool, seal->key.tenant,
                       kind->cell_size(seal, sealing->count) * appetite.least * seal->layout.lanes, refusal);
}

static void tell_parent(struct sealing *sealing, const struct failure *failure)
{
    if (sealing->parent)
        channel_send(&sealing->parent->channel,
                     &(struct message){.kind = MESSAGE_END,
                                       .end = {.stream = sealing->seal->stream, .failure = *failure}});
}

static void refuse(struct sealing *sealing, struct group *group, const struct failure *reason)
{
    struct end end = {.failure = manager_refusal(sealing->manager, reason)};

    if (group)
        group_end(sealing->manager, group, &end, NULL);
    else
        tell_parent(sealing, &end.failure);
    for (unsigned i = 0; i < sealing->seal->branch_count; i++)
        claim_rejected(sealing->manager,
                       &(struct verdict){.id = sealing->seal->branches[i].id, .failure = end.failure});
}

void seal_group(struct manager *manager, struct connection *parent, const struct seal *seal)
{
    struct sealing sealing = {.manager = manager,
                              .parent = parent,
                              .seal = seal,
                              .kind = seal->recipe.receivers ? &combine_kind : &collective_kind};
    struct failure failure =
        failure_of(FAULT_NONE, "the fabric changed near switch %s", manager->config.name);

    if (!find_children(&sealing)) {
        tell_parent(&sealing, &failure);
        return;
    }
    if (!admit(&sealing, &failure)) {
        refuse(&sealing, NULL, &failure);
        return;
    }
    struct group *group = create_group(&sealing);
    bool opened = group;
    for (unsigned lane = 0; lane < seal->layout.lanes && opened; lane++)
        opened = open_lane(&sealing, group, lane);
    if (opened) {
        pass_down(&sealing, group);
    } else {
        failure = failure_of(FAULT_REFUSED, "is out of memory for groups");
        refuse(&sealing, group, &failure);
    }
}
