/* A group that is waiting for its ranks: this switch sums its own hosts' offers into one for its parents,
 * and watches the sum of all that it sees for completion, conflict and expiry. */
#include "control/manager/group/capacity.h"
#include "control/manager/hash.h"
#include "control/manager/state.h"

#include <stdlib.h>

/* Offers that arrive together are looked at together. */
#define GATHER (500 * MICROSECOND)
/* A host this silent may be dead, so its claim is set aside. A conflict must outlast that to be real. */
#define DORMANT (700 * MILLISECOND)
#define CONFLICT_GRACE SECOND
/* The switch that sees most of a group can best say who is missing, so the others expire later. */
#define EXPIRY_STEP (200 * MILLISECOND)

struct formation *formation_find(const struct manager *manager, const struct group_key *key, uint64_t roster)
{
    uint64_t hash = hash_key(key);

    list_each (struct formation, formation, &manager->formations_by_key[hash % MANAGER_BUCKETS], by_key) {
        if (formation->key_hash == hash && formation->roster == roster &&
            !strcmp(formation->key.name, key->name) && !strcmp(formation->key.job, key->job) &&
            !strcmp(formation->key.tenant, key->tenant))
            return formation;
    }
    return NULL;
}

struct formation *formation_by_ticket(const struct manager *manager, uint32_t ticket)
{
    list_each (struct formation, formation, &manager->formations_by_ticket[ticket % MANAGER_BUCKETS],
               by_ticket) {
        if (formation->offered && formation->local.id.ticket == ticket)
            return formation;
    }
    return NULL;
}

struct formation *formation_create(struct manager *manager, const struct group_key *key, uint64_t roster)
{
    struct formation *formation = malloc(sizeof *formation);

    if (!formation)
        return NULL;
    *formation =
        (struct formation){.key = *key, .key_hash = hash_key(key), .roster = roster, .conflict_since = NEVER};
    formation->usage = usage_of(manager, key->tenant);
    formation->usage->forming++;
    list_init(&formation->node);
    list_init(&formation->due);
    list_init(&formation->claims);
    list_init(&formation->by_ticket);
    list_append(&manager->formations, &formation->node);
    list_push(&manager->formations_by_key[formation->key_hash % MANAGER_BUCKETS], &formation->by_key);
    return formation;
}

void formation_touch(struct manager *manager, struct formation *formation)
{
    list_append(&manager->due, &formation->due);
    manager->due_at = min_u64(manager->due_at, manager->now + GATHER);
}

void formation_touch_all(struct manager *manager)
{
    list_each (struct formation, formation, &manager->formations, node)
        formation_touch(manager, formation);
}

/* A sum with no size is empty. */
static void add_offer(struct offer *sum, const struct offer *offer, struct failure *conflict)
{
    if (!sum->size) {
        *sum = *offer;
        return;
    }
    if (offer->size != sum->size)
        *conflict =
            failure_of(FAULT_MISMATCH, "rank %u joined with size %u, but rank %u with size %u",
                       ranks_lowest(&sum->ranks), sum->size, ranks_lowest(&offer->ranks), offer->size);
    if (!recipe_equal(&offer->recipe, &sum->recipe))
        *conflict =
            failure_of(FAULT_MISMATCH, "rank %u %s, but rank %u %s", ranks_lowest(&sum->ranks),
                       recipe_text((char[RECIPE_TEXT_SIZE]){0}, &sum->recipe), ranks_lowest(&offer->ranks),
                       recipe_text((char[RECIPE_TEXT_SIZE]){0}, &offer->recipe));
    operator_sets_agree(&sum->recipe.operators, ranks_lowest(&sum->ranks), &offer->recipe.operators,
                        ranks_lowest(&offer->ranks), conflict);
    unsigned twice = ranks_add(&sum->ranks, &offer->ranks);
    if (twice < LIMIT_RANKS)
        *conflict = failure_of(
            FAULT_MISMATCH,
            "two live processes claim rank %u; give each job its own TRIB_JOB and each process its own rank",
            twice);
    sum->nonces += offer->nonces;
    sum->epoch = max_u64(sum->epoch, offer->epoch);
    sum->capacity = capacity_meet(sum->capacity, offer->capacity);
    if (offer->layout.lanes)
        sum->layout = offer->layout;
    for (unsigned lane = 0; lane < LIMIT_SHARDS; lane++) {
        sum->have[lane] = min_u64(sum->have[lane], offer->have[lane]);
        sum->stable[lane] = max_u64(sum->stable[lane], offer->stable[lane]);
    }
}

static uint64_t earliest_deadline(const struct formation *formation)
{
    uint64_t deadline = NEVER;

    list_each (struct claim, claim, &formation->claims, in_formation)
        deadline = min_u64(deadline, claim->deadline);
    return deadline;
}

static void withdraw(struct manager *manager, struct formation *formation)
{
    if (formation->offered)
        fabric_send_up(manager,
                       &(struct message){.kind = MESSAGE_WITHDRAW, .verdict.id = formation->local.id});
    formation->offered = false;
    list_remove(&formation->by_ticket);
}

void formation_refresh(struct manager *manager, struct formation *formation)
{
    struct message message = {.kind = MESSAGE_OFFER};
    struct offer *local = &message.offer;
    uint64_t digest = 0;

    formation->conflict.fault = FAULT_NONE;
    list_each (struct claim, claim, &formation->claims, in_formation) {
        const struct channel *channel = &claim->connection->channel;

        claim->counted =
            claim->connection->kind == CONNECTION_HOST && manager->now - channel->heard_at < DORMANT;
        if (claim->counted) {
            add_offer(local, &claim->offer, &formation->conflict);
            digest += hash_pair(channel->path.config.tag, claim->offer.id.ticket);
        }
    }
    if (!local->size || formation->conflict.fault) {
        withdraw(manager, formation);
        return;
    }
    bool same_hosts = formation->offered && digest == formation->local_digest;
    if (same_hosts && formation->view_version == manager->view_version)
        return;

    local->id = (struct offer_id){manager->id,
                                  formation->offered ? formation->local.id.ticket : manager->next_ticket++};
    local->version = formation->local.version + 1;
    local->view = manager->view;
    local->patience_ms = (max_u64(earliest_deadline(formation), manager->now) - manager->now) / MILLISECOND;
    memcpy(local->leaf_name, manager->config.name, sizeof local->leaf_name);
    formation->local = *local;
    formation->local_digest = digest;
    formation->view_version = manager->view_version;
    if (!same_hosts)
        formation->hosts_version = local->version;
    formation->offered = true;
    list_append(&manager->formations_by_ticket[local->id.ticket % MANAGER_BUCKETS], &formation->by_ticket);
    if (ranks_count(&local->ranks) < local->size)
        fabric_send_up(manager, &message);
}

/* One offer for each leaf, the newest of its copies, and their sum. */
struct census {
    const struct offer *leaves[SEAL_BRANCHES_MAX];
    unsigned count;
    struct offer total;
    struct failure conflict;
};

static void take_census(const struct formation *formation, struct census *census)
{
    census->count = 0;
    census->total.size = 0;
    census->conflict = formation->conflict;
    if (formation->offered)
        census->leaves[census->count++] = &formation->local;
    list_each (struct claim, claim, &formation->claims, in_formation) {
        unsigned at = 0;

        if (claim->connection->kind == CONNECTION_HOST)
            continue;
        while (at < census->count && census->leaves[at]->id.leaf != claim->offer.id.leaf)
            at++;
        if (at == SEAL_BRANCHES_MAX) {
            census->conflict =
                failure_of(FAULT_REFUSED, "a group may span %d leaves at most", SEAL_BRANCHES_MAX);
            continue;
        }
        census->leaves[at] = &claim->offer;
        census->count += at == census->count;
    }
    for (unsigned i = 0; i < census->count; i++)
        add_offer(&census->total, census->leaves[i], &census->conflict);
}

/* A crash in the middle of the first seal leaves some ranks knowing the roster and others not. */
static void adopt_stragglers(struct manager *manager, const struct formation *formation,
                             const struct offer *total)
{
    struct formation *fresh = formation_find(manager, &formation->key, 0);
    struct census census;

    if (!fresh)
        return;
    take_census(fresh, &census);
    if (census.count && !census.conflict.fault &&
        ((total->nonces + census.total.nonces) | 1) == formation->roster)
        claim_adopt_all(manager, fresh, formation->roster);
}

static void expire_if_due(struct manager *manager, struct formation *formation, const struct offer *total)
{
    unsigned levels_above = (manager->config.parent_count > 0) +
                            (manager->config.parent_count > 0 && list_empty(&manager->children));
    uint64_t deadline = earliest_deadline(formation) + levels_above * EXPIRY_STEP;
    char text[RANKS_TEXT_SIZE];

    if (manager->now < deadline)
        return;
    struct ranks missing = ranks_missing(&total->ranks, total->size);
    unsigned count = ranks_count(&missing);
    if (manager->now < deadline + EXPIRY_STEP * count / total->size)
        return;

    const char *verb = total->epoch ? "come back" : "join";
    struct failure failure;
    if (count == 0)
        failure = failure_of(FAULT_INCOMPLETE, "no tree of live links joins its leaves%s",
                             total->layout.lanes ? " in the same shape as before" : "");
    else if (manager->config.parent_count && !manager->view.parents.count)
        failure =
            failure_of(FAULT_INCOMPLETE, "%s did not %s in time (switch %s reaches none of its parents)",
                       ranks_text(text, &missing), verb, manager->config.name);
    else
        failure = failure_of(FAULT_INCOMPLETE, "%s did not %s in time", ranks_text(text, &missing), verb);
    claim_fail_all(manager, formation, &failure);
}

static void evaluate(struct manager *manager, struct formation *formation)
{
    struct census census;

    formation_refresh(manager, formation);
    take_census(formation, &census);
    formation->conflict_since =
        census.conflict.fault ? min_u64(formation->conflict_since, manager->now) : NEVER;
    if (census.conflict.fault) {
        if (manager->now - formation->conflict_since >= CONFLICT_GRACE)
            claim_fail_all(manager, formation, &census.conflict);
        return;
    }
    if (!census.count)
        return;
    if (ranks_count(&census.total.ranks) == census.total.size)
        root_try(manager, formation, &census.total, census.leaves, census.count);
    else if (formation->roster)
        adopt_stragglers(manager, formation, &census.total);
    /* Unless that has just changed it. */
    if (list_empty(&formation->due))
        expire_if_due(manager, formation, &census.total);
}

uint64_t formation_flush(struct manager *manager)
{
    if (manager->now < manager->due_at)
        return manager->due_at;
    while (!list_empty(&manager->due)) {
        struct formation *formation = container_of(list_pop(&manager->due), struct formation, due);

        evaluate(manager, formation);
        if (list_empty(&formation->claims) && list_empty(&formation->due)) {
            formation->usage->forming--;
            list_remove(&formation->node);
            list_remove(&formation->by_key);
            list_remove(&formation->by_ticket);
            free(formation);
        }
    }
    return manager->due_at = NEVER;
}
