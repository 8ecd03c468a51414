#include "test/sim/secrecy.h"

#include "proto/secure/gcm.h"

#include <sodium.h>
#include <stdlib.h>

/* A set of hashes, at most half full. */
struct secrecy {
    uint64_t *used;
    size_t count, room;
};

static const struct tenant_config tenant = {.name = DEFAULT_TENANT, .key = {true, {1}}, .encrypt = true};

void secrecy_begin(struct world *world)
{
    world_require(world, sodium_init() >= 0 && !gcm_obstacle(), "cannot encrypt: %s", gcm_obstacle());
    world->secrecy = allocate(sizeof *world->secrecy);
}

void secrecy_end(struct world *world)
{
    world_require(world, world->secrecy->count > 0, "nothing was encrypted");
    free(world->secrecy->used);
    free(world->secrecy);
}

void secrecy_configure(const struct world *world, struct manager_config *config)
{
    if (!world->secrecy)
        return;
    config->tenants = &tenant;
    config->tenant_count = 1;
    config->fabric_key = (struct shared_key){true, {2}};
}

struct access_terms secrecy_terms(const struct world *world)
{
    return world->secrecy ? (struct access_terms){tenant.key, PROTECTION_KEY} : (struct access_terms){0};
}

static uint64_t *place_of(const struct secrecy *set, uint64_t hash)
{
    size_t at = hash & (set->room - 1);

    while (set->used[at] && set->used[at] != hash)
        at = (at + 1) & (set->room - 1);
    return &set->used[at];
}

static bool is_new(struct secrecy *set, uint64_t hash)
{
    if (2 * set->count >= set->room) {
        struct secrecy old = *set;

        set->room = old.room ? 4 * old.room : 1024;
        set->used = allocate(set->room * sizeof *set->used);
        for (size_t i = 0; i < old.room; i++) {
            if (old.used[i])
                *place_of(set, old.used[i]) = old.used[i];
        }
        free(old.used);
    }
    uint64_t *place = place_of(set, hash), before = *place;
    *place = hash;
    set->count++;
    return !before;
}

void secrecy_watch(const struct node *from, const struct peer *to, const struct outgoing *burst,
                   unsigned count)
{
    const struct world *world = from->world;
    uint64_t way = mix((uint64_t)from->ip << 32 | to->ip) ^ (uint32_t)to->udp_port << 16 ^ to->local_udp_port;

    for (unsigned i = 0; i < count && world->secrecy; i++) {
        struct wire_header header = wire_decode(burst[i].header);

        if (header.kind <= WIRE_RESET)
            continue;
        world_require(world, header.flags & WIRE_TRAILER, "a datagram of kind %u in the clear", header.kind);
        world_require(world, is_new(world->secrecy, mix(mix(mix(way) ^ header.tag) ^ header.packet) | 1),
                      "a nonce was used twice");
    }
}
