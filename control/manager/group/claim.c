/* Offers from below: filed, passed upwards if they are a leaf's, and taken back. */
#include "control/manager/state.h"

#include <stdlib.h>

enum {
    /* So that one process cannot take all of MANAGER_CLAIMS_MAX. */
    HOST_CLAIMS_MAX = LIMIT_RANKS
};

static bool same_id(struct offer_id a, struct offer_id b)
{
    return a.leaf == b.leaf && a.ticket == b.ticket;
}

static struct list *bucket_of(struct manager *manager, const struct connection *connection,
                              struct offer_id id)
{
    return &manager->claims_by_id[connection_bucket(connection, id.leaf + id.ticket)];
}

static struct claim *find(struct manager *manager, const struct connection *connection, struct offer_id id)
{
    list_each (struct claim, claim, bucket_of(manager, connection, id), by_id) {
        if (claim->connection == connection && same_id(claim->offer.id, id))
            return claim;
    }
    return NULL;
}

static bool from_host(const struct claim *claim)
{
    return claim->connection->kind == CONNECTION_HOST;
}

/* Trees have three levels at most, so an offer is passed on once. That also ends any loop of parents. */
static bool is_passed_on(const struct claim *claim)
{
    return !from_host(claim) && claim->offer.id.leaf == claim->connection->switch_id;
}

static void pass_on(struct manager *manager, const struct claim *claim, struct connection *parent)
{
    struct message message = {.kind = MESSAGE_OFFER, .offer = claim->offer};

    message.offer.patience_ms = (max_u64(claim->deadline, manager->now) - manager->now) / MILLISECOND;
    channel_send(&parent->channel, &message);
}

void claim_repeat(struct manager *manager, struct connection *parent)
{
    list_each (struct connection, child, &manager->children, peers) {
        list_each (struct claim, claim, &child->claims, in_connection) {
            if (is_passed_on(claim))
                pass_on(manager, claim, parent);
        }
    }
}

static void send_rejection(struct connection *connection, struct offer_id id, uint64_t roster,
                           const struct failure *failure)
{
    channel_send(&connection->channel,
                 &(struct message){.kind = MESSAGE_REJECT,
                                   .verdict = {.id = id, .roster = roster, .failure = *failure}});
}

static bool has_room(const struct manager *manager, const struct connection *connection,
                     struct failure *refusal)
{
    bool greedy = connection->kind == CONNECTION_HOST && connection->claim_count >= HOST_CLAIMS_MAX;

    if (!greedy && manager->claim_count < MANAGER_CLAIMS_MAX)
        return true;
    *refusal =
        failure_of(FAULT_REFUSED, "has reached its limit of %d ranks %s waiting for groups to form",
                   greedy ? HOST_CLAIMS_MAX : MANAGER_CLAIMS_MAX, greedy ? "of one process" : "and leaves");
    return false;
}

static struct claim *create(struct manager *manager, struct connection *connection, const struct offer *offer,
                            struct failure *refusal)
{
    struct formation *formation = formation_find(manager, &offer->key, offer->roster);

    if (!has_room(manager, connection, refusal) || !usage_admits_offer(manager, offer, !formation, refusal))
        return NULL;
    if (!formation)
        formation = formation_create(manager, &offer->key, offer->roster);
    struct claim *claim = formation ? calloc(1, sizeof *claim) : NULL;
    if (!claim) {
        *refusal = failure_of(FAULT_REFUSED, "is out of memory for groups");
        return NULL;
    }
    formation->usage->waiters++;
    claim->formation = formation;
    claim->connection = connection;
    list_init(&claim->in_formation);
    list_init(&claim->in_connection);
    list_append(&connection->claims, &claim->in_connection);
    list_push(bucket_of(manager, connection, offer->id), &claim->by_id);
    if (offer->epoch)
        operators_hold(manager, &offer->key, &offer->recipe.operators, &claim->operators);
    connection->claim_count++;
    manager->claim_count++;
    return claim;
}

/* A host speaks for one rank of its own tenant, and knows nothing of the fabric. */
static bool vouch(const struct manager *manager, const struct connection *host, struct offer *offer)
{
    memcpy(offer->key.tenant, host->name, sizeof offer->key.tenant);
    offer->capacity.chunk_size = min_u64(offer->capacity.chunk_size, connection_chunk_size(host));
    offer->capacity.shards = manager->config.shards;
    offer->capacity.workers = manager->config.workers;
    return offer->id.leaf == 0 && ranks_count(&offer->ranks) == 1;
}

void claim_offer(struct manager *manager, struct connection *connection, const struct offer *received)
{
    struct offer offer = *received;

    if (connection->kind == CONNECTION_HOST ? !vouch(manager, connection, &offer) : offer.id.leaf == 0) {
        manager_drop(manager, WIRE_DROP_PAYLOAD);
        return;
    }
    /* Whoever missed the end of its group, being stopped or cut off, learns it now. */
    const struct summary *ended = archive_find(&manager->archive, offer.roster);
    if (ended) {
        send_rejection(connection, offer.id, 0, &ended->failure);
        return;
    }
    struct claim *claim = find(manager, connection, offer.id);
    struct failure refusal;
    if (!claim)
        claim = create(manager, connection, &offer, &refusal);
    if (!claim) {
        refusal = manager_refusal(manager, &refusal);
        send_rejection(connection, offer.id, 0, &refusal);
        return;
    }
    claim->offer = offer;
    claim->deadline = manager->now + offer.patience_ms * MILLISECOND;
    /* Kept in order of arrival, so that the newest copy of a leaf's offer is the last. */
    list_remove(&claim->in_formation);
    list_append(&claim->formation->claims, &claim->in_formation);
    formation_touch(manager, claim->formation);
    if (is_passed_on(claim)) {
        list_each (struct connection, parent, &manager->parents, peers)
            pass_on(manager, claim, parent);
    }
}

void claim_remove(struct manager *manager, struct claim *claim)
{
    if (is_passed_on(claim))
        fabric_send_up(manager, &(struct message){.kind = MESSAGE_WITHDRAW, .verdict.id = claim->offer.id});
    formation_touch(manager, claim->formation);
    list_remove(&claim->in_formation);
    list_remove(&claim->in_connection);
    list_remove(&claim->by_id);
    claim->connection->claim_count--;
    claim->formation->usage->waiters--;
    manager->claim_count--;
    operators_release(&claim->operators);
    free(claim);
}

static void reject(struct manager *manager, struct claim *claim, uint64_t roster,
                   const struct failure *failure)
{
    send_rejection(claim->connection, claim->offer.id, roster, failure);
    claim_remove(manager, claim);
}

static void remember(struct manager *manager, const struct formation *formation,
                     const struct failure *failure)
{
    const struct offer *offer = &list_first(&formation->claims, struct claim, in_formation)->offer;

    summary_keep(manager, &(struct summary){.key = formation->key,
                                            .roster = formation->roster,
                                            .epoch = offer->epoch,
                                            .size = offer->size,
                                            .recipe = offer->recipe,
                                            .failure = *failure});
}

void claim_fail_all(struct manager *manager, struct formation *formation, const struct failure *failure)
{
    if (list_empty(&formation->claims))
        return;
    remember(manager, formation, failure);
    fabric_send_up(manager,
                   &(struct message){
                       .kind = MESSAGE_WITHDRAW,
                       .verdict = {.key = formation->key, .roster = formation->roster, .failure = *failure}});
    list_each (struct claim, claim, &formation->claims, in_formation)
        reject(manager, claim, 0, failure);
}

void claim_adopt_all(struct manager *manager, struct formation *formation, uint64_t roster)
{
    list_each (struct claim, claim, &formation->claims, in_formation)
        reject(manager, claim, roster, &(struct failure){0});
}

void claim_withdraw(struct manager *manager, struct connection *connection, const struct verdict *verdict)
{
    struct claim *claim = find(manager, connection, verdict->id);

    if (verdict->failure.fault && connection->kind == CONNECTION_CHILD) {
        struct formation *formation = formation_find(manager, &verdict->key, verdict->roster);

        if (formation)
            claim_fail_all(manager, formation, &verdict->failure);
    } else if (claim && verdict->failure.fault) {
        struct failure failure = failure_of(verdict->failure.fault, "rank %u %s",
                                            ranks_lowest(&claim->offer.ranks), verdict->failure.text);

        claim_fail_all(manager, claim->formation, &failure);
    } else if (claim) {
        claim_remove(manager, claim);
    }
}

void claim_rejected(struct manager *manager, const struct verdict *verdict)
{
    struct formation *formation =
        verdict->id.leaf == manager->id ? formation_by_ticket(manager, verdict->id.ticket) : NULL;

    if (formation) {
        if (verdict->failure.fault && !list_empty(&formation->claims))
            remember(manager, formation, &verdict->failure);
        list_each (struct claim, claim, &formation->claims, in_formation) {
            if (from_host(claim))
                reject(manager, claim, verdict->roster, &verdict->failure);
        }
    }
    list_each (struct connection, child, &manager->children, peers) {
        struct claim *claim = find(manager, child, verdict->id);

        if (claim)
            reject(manager, claim, verdict->roster, &verdict->failure);
    }
}

/* A job that was killed and started again leaves claims that its successor has made too. */
static bool is_superseded(const struct claim *claim)
{
    list_each (struct claim, other, &claim->formation->claims, in_formation) {
        if (other != claim && bit_get(other->offer.ranks.bits, ranks_lowest(&claim->offer.ranks)))
            return true;
    }
    return false;
}

void claim_lost(struct manager *manager, struct connection *connection, const char *why)
{
    while (!list_empty(&connection->claims)) {
        struct claim *claim = container_of(list_pop(&connection->claims), struct claim, in_connection);

        if (from_host(claim) && !is_superseded(claim)) {
            struct failure failure = failure_of(FAULT_RANK_DIED, "rank %u died: its process %s",
                                                ranks_lowest(&claim->offer.ranks), why);

            claim_fail_all(manager, claim->formation, &failure);
        } else {
            claim_remove(manager, claim);
        }
    }
}
