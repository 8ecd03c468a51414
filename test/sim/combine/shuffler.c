/* A process whose ranks send and receive records, with pauses. */
#include "test/sim/combine/shuffle.h"

static uint64_t pause_until(const struct shuffler *rank)
{
    struct world *world = rank->shuffle->world;

    return world->now + (rank->longest_pause ? world_scale(world, 0, rank->longest_pause) : 0);
}

static void garble(struct shuffler *rank)
{
    struct world *world = rank->shuffle->world;
    struct duct *duct = &rank->combiner.lanes[world_between(world, 0, rank->combiner.lane_count - 1)].duct;
    struct sheet *sheet = duct->out[duct->sealed % DUCT_WINDOW_MAX];

    for (unsigned left = world_scale(world, 1, 20); duct->room && left; left--)
        sheet->bytes[world_between(world, 0, duct->chunk_size - duct->room - 1)] =
            world_between(world, world_chance(world, 0.5) ? ITEM_KEY_MAX : 0, UINT8_MAX);
    /* An end that was lost with it would leave the rank merely late. */
    if (duct->room) {
        memset(sheet->bytes + duct->chunk_size - duct->room, ITEM_PAD, duct->room);
        duct->room = 1;
    }
}

static void send_some(struct shuffler *rank)
{
    static uint8_t bytes[ITEM_LONG_KEY_MAX];
    const struct shuffle *shuffle = rank->shuffle;

    for (unsigned left = world_between(shuffle->world, 1, 4000); left && rank->unsent; left--) {
        int receiver = shuffle->by_hash ? COMBINER_BY_HASH : (int)ledger_receiver(shuffle, rank->key);

        if (!combiner_put(&rank->combiner, bytes, ledger_key(shuffle, rank->key, bytes), rank->values,
                          receiver)) {
            rank->sends_at = NEVER;
            return;
        }
        ledger_sent(rank);
        ledger_draw(rank);
        if (--rank->unsent == rank->vice_at && rank->vice == VICE_GARBLES)
            garble(rank);
    }
    rank->sends_at = rank->unsent ? pause_until(rank) : NEVER;
    if (rank->unsent <= rank->vice_at && rank->vice == VICE_ABORTS)
        session_desert(&rank->process->session, &rank->membership,
                       &(struct failure){FAULT_RANK_LEFT, "aborted"},
                       &(struct failure){FAULT_RANK_LEFT, "aborted"});
    else if (!rank->unsent)
        combiner_finish(&rank->combiner);
}

static void receive_some(struct shuffler *rank)
{
    uint64_t values[RECIPE_FIELDS_MAX];
    struct item record = {.values = values};
    unsigned left = world_between(rank->shuffle->world, 1, 4000);

    do {
        for (; left && combiner_next(&rank->combiner, &record); left--)
            ledger_received(rank, &record);
        combiner_release(&rank->combiner);
    } while (left && combiner_readable(&rank->combiner));
    rank->receives_at = left ? NEVER : pause_until(rank);
}

/* NEVER stands for waiting on the network, so then it tries whenever it runs. */
static bool is_due(uint64_t at, uint64_t now)
{
    return at <= now || at == NEVER;
}

static uint64_t advance(struct shuffler *rank)
{
    uint64_t now = rank->shuffle->world->now;

    if (!rank->joined && now < rank->sends_at)
        return rank->sends_at;
    if (!rank->joined)
        session_join(&rank->process->session, &rank->membership, now);
    rank->joined = true;
    if (rank->membership.state == MEMBERSHIP_OVER || !combiner_begun(&rank->combiner))
        return NEVER;
    if (is_due(rank->receives_at, now))
        receive_some(rank);
    if (is_due(rank->sends_at, now) && !rank->combiner.finishing)
        send_some(rank);
    return min_u64(rank->sends_at, rank->receives_at);
}

static uint64_t run(struct node *node)
{
    struct process *process = container_of(node, struct process, node);
    struct yard *yard = container_of(process->cluster, struct yard, cluster);
    struct session *session = &process->session;
    uint64_t next = NEVER;
    bool all_over = true;

    for (struct shuffle *shuffle = yard->shuffles; shuffle < yard->shuffles + yard->count; shuffle++) {
        for (struct shuffler *rank = shuffle->ranks; rank < shuffle->ranks + shuffle->size; rank++) {
            if (rank->process == process) {
                next = min_u64(next, advance(rank));
                all_over &= rank->joined && rank->membership.state == MEMBERSHIP_OVER;
            }
        }
    }
    next = min_u64(next, session_flush(session, node->world->now));
    if (all_over && (!session_connected(session) || channel_drained(&session->channel))) {
        session_close(session);
        node->alive = false;
        process->cluster->running--;
    }
    return next;
}

static void receive(struct node *node, const struct packet *packet)
{
    struct process *process = container_of(node, struct process, node);

    if (node->received >= process->die_at_packet)
        process_kill(process);
    else
        session_receive(&process->session, packet->datagrams, packet->count, node->world->now);
}

const struct node_ops shuffler_ops = {receive, run};
