/* What the disk must say before locks are granted: a ceiling of the tokens, and the longest lease. The lease
 * is lowered again once nobody uses it, so that the next restart need not wait for it. */
#include "dataplane/engine/space/table.h"

#define REVIEW_EVERY SECOND
#define TOKEN_LEAD (UINT64_C(1) << 24)

static bool is_writing(const struct table *table)
{
    return table->locks.writing_in > table->journal.settled;
}

/* Every waiter has a token set aside, because a grant cannot wait. */
static uint64_t tokens_needed(const struct locks *locks)
{
    return locks->token + locks->waiters + 1;
}

static void add_record(struct table *table, uint8_t shard, const struct charter *charter)
{
    uint32_t lease_ms = htole32(charter ? charter->lease_ms : 0);
    struct stored stored = {.kind = STORED_LOCKS,
                            .name = &shard,
                            .name_size = 1,
                            .erased = !charter,
                            .number = charter ? charter->ceiling : 0,
                            .value = (const uint8_t *)&lease_ms,
                            .value_size = sizeof lease_ms};

    journal_add(&table->journal, &stored, 0);
}

/* Until the grace has passed, earlier runs' leases stay on the disk. After it, one record stands for those of
 * shards that no longer exist. */
static bool write_charter(struct table *table, uint32_t lease_ms)
{
    struct locks *locks = &table->locks;
    struct charter charter = {max_u64(locks->safe.ceiling, tokens_needed(locks) + TOKEN_LEAD),
                              locks->grace_until ? max_u64(lease_ms, locks->stored_lease_ms) : lease_ms};

    if (!journal_reserve(&table->journal, &table->heap, LIMIT_SHARDS, LIMIT_SHARDS * (1 + sizeof lease_ms)))
        return false;
    add_record(table, (uint8_t)table->config.shard, &charter);
    for (uint8_t shard = 0; shard < LIMIT_SHARDS && !locks->grace_until; shard++) {
        if (locks->other_shards >> shard & 1)
            add_record(table, shard, NULL);
    }
    locks->safe.lease_ms = min_u64(locks->safe.lease_ms, charter.lease_ms);
    locks->writing_in = table->journal.open;
    locks->review_at = min_u64(locks->review_at, table->now + REVIEW_EVERY);
    return true;
}

bool charter_allows(struct link *link)
{
    struct table *table = link->config.table;
    struct locks *locks = &table->locks;
    bool long_enough = link->config.lease_ms <= locks->safe.lease_ms;

    if (!is_writing(table) && (!long_enough || tokens_needed(locks) + TOKEN_LEAD / 2 > locks->safe.ceiling))
        write_charter(table, max_u64(link->config.lease_ms, locks->safe.lease_ms));
    return long_enough && tokens_needed(locks) <= locks->safe.ceiling;
}

bool charter_wait(struct link *link)
{
    struct table *table = link->config.table;

    table->locks.used_lease_ms = max_u64(table->locks.used_lease_ms, link->config.lease_ms);
    return is_writing(table) ? link_await(link, table->locks.writing_in) : link_short(link);
}

void charter_review(struct table *table)
{
    struct locks *locks = &table->locks;
    uint32_t longest = locks->used_lease_ms;

    list_each (struct link, link, &locks->leases, holder.lease)
        longest = max_u64(longest, link->config.lease_ms);
    locks->used_lease_ms = 0;
    locks->review_at = locks->stored_lease_ms || is_writing(table) ? table->now + REVIEW_EVERY : NEVER;
    if (longest < locks->stored_lease_ms && !locks->grace_until && !is_writing(table))
        write_charter(table, longest);
}

static uint32_t lease_in(const struct stored *stored)
{
    uint32_t lease_ms = 0;

    memcpy(&lease_ms, stored->value, min_u64(stored->value_size, sizeof lease_ms));
    return le32toh(lease_ms);
}

/* Every table of a space is given the records of all its shards, because names may have changed shard. */
bool locks_load(struct table *table, const struct stored *stored)
{
    struct locks *locks = &table->locks;
    unsigned shard = stored->name[0] % LIMIT_SHARDS;

    locks->token = locks->old_ceiling = max_u64(locks->token, stored->number);
    locks->stored_lease_ms = max_u64(locks->stored_lease_ms, lease_in(stored));
    if (shard >= table->config.shards && table->config.shard == 0)
        locks->other_shards |= 1U << shard;
    if (locks->stored_lease_ms)
        locks->review_at = locks->grace_until =
            max_u64(locks->grace_until, table->config.started_at + locks->stored_lease_ms * MILLISECOND);
    return true;
}

void locks_settle(struct table *table, struct change *change, bool committed)
{
    struct locks *locks = &table->locks;

    if (committed && change->stored.erased) {
        locks->other_shards = 0;
    } else if (committed) {
        locks->safe = (struct charter){change->stored.number, lease_in(&change->stored)};
        locks->stored_lease_ms = locks->safe.lease_ms;
    }
}
