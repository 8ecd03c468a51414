/* One key in memory, for the files of the atomics engine. Worker only. */
#ifndef DATAPLANE_ENGINE_ATOMICS_KEY_H
#define DATAPLANE_ENGINE_ATOMICS_KEY_H

#include "dataplane/engine/space/table.h"

struct key {
    struct entry entry;
    uint64_t expires;    /* nanoseconds since 1970, or 0 */
    uint32_t changed_in; /* a batch */
    uint16_t size;
    uint8_t bytes[]; /* the name, then the value */
};

struct value {
    const uint8_t *bytes;
    size_t size;
    uint64_t expires;
};

static inline uint8_t *key_value(struct key *key)
{
    return key->bytes + key->entry.name_size;
}

static inline uint64_t wall_time(const struct table *table)
{
    return table->now + table->config.wall_offset;
}

static inline bool key_is_live(const struct table *table, const struct key *key)
{
    return key && (!key->expires || key->expires > wall_time(table));
}

/* Rounded up, because 0 means for ever. */
static inline uint64_t key_ttl_ms(const struct table *table, const struct key *key)
{
    return key->expires ? (key->expires - wall_time(table) + MILLISECOND - 1) / MILLISECOND : 0;
}

/* `key` is the name's entry, live or not, or NULL. These two change nothing if they return false for lack of
 * room. In a durable space the change is in the open batch. */
bool key_store(struct table *table, struct key *key, const struct name *name, const struct value *value);
bool key_erase(struct table *table, struct key *key);

/* Whether storing a value of this size needs more of the disk. */
bool key_grows(const struct table *table, const struct key *key, size_t size);

/* Before a volatile space takes its first key the disk is told, so that the next start can report the loss.
 * False for lack of room. */
bool key_mark_volatile(struct table *table);

#endif
