#include "test/sim/disk.h"

#include "proto/failure.h"

#include <stdlib.h>

struct disk_record {
    struct list node;
    char tenant[LIMIT_NAME + 1], space[LIMIT_SPACE_NAME + 1];
    struct stored stored;
    uint8_t bytes[];
};

struct commit {
    struct batch *batch;
    unsigned incarnation;
};

void disk_attach(struct sim_disk *disk, struct sim_switch *owner)
{
    *disk = (struct sim_disk){.slowest = MILLISECOND};
    list_init(&disk->records);
    owner->disk = disk;
    owner->config.ip = owner->node.ip;
    owner->config.max_lease_ms = 60000;
    owner->config.history_bytes = 1 << 20;
}

void disk_destroy(struct sim_disk *disk)
{
    list_each (struct disk_record, record, &disk->records, node)
        free(record);
}

static void erase(struct sim_disk *disk, const struct batch *batch, const struct stored *stored)
{
    list_each (struct disk_record, record, &disk->records, node) {
        if (record->stored.kind == stored->kind && record->stored.name_size == stored->name_size &&
            memcmp(record->bytes, stored->name, stored->name_size) == 0 &&
            strcmp(record->space, batch->space) == 0 && strcmp(record->tenant, batch->tenant) == 0) {
            list_remove(&record->node);
            free(record);
        }
    }
}

static void add(struct sim_disk *disk, const struct batch *batch, const struct stored *stored)
{
    struct disk_record *record = allocate(sizeof *record + stored->name_size + stored->value_size);

    strncpy(record->tenant, batch->tenant, LIMIT_NAME);
    strncpy(record->space, batch->space, LIMIT_SPACE_NAME);
    record->stored = *stored;
    record->stored.name = memcpy(record->bytes, stored->name, stored->name_size);
    record->stored.value = memcpy(record->bytes + stored->name_size, stored->value, stored->value_size);
    list_init(&record->node);
    list_append(&disk->records, &record->node);
}

static struct sim_switch *survivor(struct node *node, const struct commit *commit)
{
    struct sim_switch *owner = container_of(node, struct sim_switch, node);

    return node->alive && owner->incarnation == commit->incarnation ? owner : NULL;
}

static void later(struct sim_switch *owner, struct batch *batch,
                  void (*action)(struct node *node, void *data))
{
    struct world *world = owner->node.world;
    struct commit *commit = allocate(sizeof *commit);

    *commit = (struct commit){batch, owner->incarnation};
    world_schedule(world, world->now + world_between(world, 0, owner->disk->slowest / 2), &owner->node,
                   action, commit);
}

static void report(struct node *node, void *data)
{
    const struct commit *commit = data;
    struct sim_switch *owner = survivor(node, commit);

    if (owner)
        manager_committed(owner->manager, commit->batch);
}

static void write_batch(struct node *node, void *data)
{
    const struct commit *commit = data;
    struct sim_switch *owner = survivor(node, commit);

    if (!owner)
        return;
    struct batch *batch = commit->batch;
    batch->outcome = world_chance(node->world, owner->disk->failure) ? OUTCOME_NO_DISK : OUTCOME_OK;
    for (const struct change *change = batch->first; change && !batch->outcome; change = change->next) {
        erase(owner->disk, batch, &change->stored);
        if (!change->stored.erased)
            add(owner->disk, batch, &change->stored);
    }
    batch->tight = owner->disk->tight || batch->outcome;
    owner->disk->commits++;
    later(owner, batch, report);
}

void disk_commit(void *context, struct batch *batch)
{
    later(context, batch, write_batch);
}

void disk_load(struct sim_switch *owner)
{
    struct failure why;

    list_each (struct disk_record, record, &owner->disk->records, node)
        world_require(owner->node.world,
                      manager_load(owner->manager, record->tenant, record->space, &record->stored, &why),
                      "the disk %s", why.text);
}
