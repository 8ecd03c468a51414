/* The scenarios in which a crowd uses spaces, and its history is checked. */
#include "test/sim/spaces/crowd.h"

#include "dataplane/engine/space/table.h"
#include "test/sim/scenario.h"

#include <inttypes.h>
#include <stdlib.h>

void crowd_witness(struct crowd *crowd, uint64_t stamp, const void *data, size_t size)
{
    uint64_t digest = XXH3_64bits(data, size);
    unsigned i = 0;

    while (i < crowd->message_count && crowd->messages[i].stamp != stamp)
        i++;
    if (i == crowd->message_count) {
        crowd->messages[crowd->message_count].stamp = stamp;
        crowd->messages[crowd->message_count++].digest = digest;
    }
    world_require(crowd->world, crowd->messages[i].digest == digest, "two messages have the stamp %" PRIu64,
                  stamp);
    crowd->last_stamp = max_u64(crowd->last_stamp, stamp);
}

static void read_deliveries(struct person *person)
{
    struct crowd *crowd = person->crowd;

    for (struct delivery *delivery; (delivery = subscription_take(person->subscription)); free(delivery)) {
        world_require(crowd->world, delivery->stamp == person->next_stamp,
                      "stamp %" PRIu64 " came in place of %" PRIu64, delivery->stamp, person->next_stamp);
        world_require(crowd->world, !delivery->missed || !crowd->calm, "messages were missed");
        person->next_stamp += delivery->missed ? delivery->missed : 1;
        if (!delivery->missed)
            crowd_witness(crowd, delivery->stamp, delivery->data, delivery->size);
    }
}

static void ignore(struct subscription *subscription, const struct failure *failure)
{
    (void)subscription, (void)failure;
}

static uint64_t act(struct user *user)
{
    struct person *person = container_of(user, struct person, user);
    uint64_t next = NEVER;

    for (unsigned i = 0; i < STRANDS_MAX; i++)
        next = min_u64(next, strand_act(&person->strands[i]));
    read_deliveries(person);
    return next;
}

static void add_person(struct crowd *crowd, unsigned strands, unsigned steps, uint32_t lease_ms)
{
    struct person *person = &crowd->people[crowd->count++];
    struct fabric *fabric = &crowd->site.fabric;

    person->crowd = crowd;
    user_start(&person->user, &fabric->switches[world_between(crowd->world, 0, fabric->leaf_count - 1)],
               DEFAULT_TENANT, lease_ms);
    for (unsigned i = 0; i < STRANDS_MAX; i++)
        person->strands[i] = (struct strand){.person = person, .left = i < strands ? steps : 0};
    person->next_stamp = 1;
    person->subscription = subscription_start(&person->user.spaces[DURABLE], "topic", 1, ignore, NULL);
    person->user.act = act;
}

static void remove_person(struct person *person, bool killed)
{
    for (unsigned i = 0; i < STRANDS_MAX && person->user.node.alive; i++)
        strand_abandon(&person->strands[i]);
    user_stop(&person->user, killed);
}

static struct crowd *gather(struct world *world, bool calm)
{
    struct crowd *crowd = allocate(sizeof *crowd);
    unsigned leaves = world_between(world, 1, 3);

    crowd->world = world;
    crowd->calm = calm;
    crowd->history = history_new();
    crowd->longest_think = world_scale(world, 10 * MICROSECOND, calm ? 50 * MILLISECOND : SECOND);
    site_build(&crowd->site, world, leaves, world_between(world, 0, leaves - (leaves == 1)));
    crowd->site.home->config.workers = world_scale(world, 1, 4);
    crowd->site.home->slow_mail = world_chance(world, 0.3);
    crowd->site.disk.slowest = world_scale(world, 10 * MICROSECOND, 50 * MILLISECOND);
    if (!calm)
        crowd->site.home->config.history_bytes = world_scale(world, 4096, 65536);
    world->weather = random_weather(world);
    fabric_start(&crowd->site.fabric);
    for (unsigned count = world_between(world, 2, CROWD_MAX - 1); crowd->count < count;)
        add_person(crowd, world_between(world, 1, STRANDS_MAX), world_between(world, 5, 40),
                   calm ? 20000 : world_scale(world, 300, 15000));
    return crowd;
}

static bool is_finished(void *subject)
{
    const struct crowd *crowd = subject;

    for (const struct person *person = crowd->people; person < crowd->people + crowd->count; person++) {
        for (unsigned i = 0; i < STRANDS_MAX && person->user.node.alive; i++) {
            if (person->strands[i].busy || person->strands[i].left || person->next_stamp <= crowd->last_stamp)
                return false;
        }
    }
    return true;
}

static void crash(struct crowd *crowd, uint64_t downtime)
{
    struct world *world = crowd->world;
    struct sim_switch *home = crowd->site.home;

    if (!home->node.alive)
        return;
    history_add(crowd->history, "%" PRIu64 " %" PRIu64 " - crash home = ok", world->now,
                world->now + downtime);
    switch_crash(home, downtime);
    if (world_chance(world, 0.5))
        home->config.workers = world_between(world, 1, 4);
}

/* Everything ends, no lock is left behind, and what was durable outlasts one more crash. */
static void conclude(struct crowd *crowd)
{
    struct world *world = crowd->world;

    world_require(world, world_run(world, 5000 * SECOND, is_finished, crowd), "the crowd never finished");
    world->weather = (struct weather){0};
    world_run(world, 20 * SECOND, NULL, NULL);
    world_require(world, site_total(&crowd->site, "locks") == 0, "a lock was left behind");
    for (unsigned i = 0; i < crowd->count; i++)
        remove_person(&crowd->people[i], false);
    world_run(world, 12 * SECOND, NULL, NULL);
    world_require(world, site_total(&crowd->site, "clients") == 0, "a client was left behind");
    world_require(world,
                  crowd->site.home->memory < sizeof(struct link) + crowd->site.home->config.history_bytes +
                                                 40 * sizeof(struct page) * crowd->site.home->config.workers,
                  "memory was left behind");

    crash(crowd, MILLISECOND);
    crowd->calm = false;
    crowd->reading = true;
    add_person(crowd, 1, CROWD_KEYS, 0);
    world_require(world, world_run(world, 10 * SECOND, is_finished, crowd), "the keys could not be read");
    remove_person(&crowd->people[crowd->count - 1], false);

    const char *fault = history_check(crowd->history);
    if (world->verbose)
        history_print(crowd->history, stderr);
    world_require(world, !fault, "%s", fault);
    history_free(crowd->history);
    site_destroy(&crowd->site);
    free(crowd);
}

void scenario_spaces(struct world *world)
{
    conclude(gather(world, true));
}

static void strike(struct crowd *crowd)
{
    struct world *world = crowd->world;
    struct person *person = &crowd->people[world_between(world, 0, crowd->count - 1)];
    struct node *home = &crowd->site.home->node;
    uint64_t duration = world_scale(world, MILLISECOND, 15 * SECOND);
    unsigned choice = world_between(world, 0, 10);

    world_trace(world, "fault %u for %.3f s, person %td", choice, (double)duration / SECOND,
                person - crowd->people);
    if (choice < 3 && home->stopped_until <= world->now)
        crash(crowd, duration);
    else if (choice == 3 && home->alive)
        home->stopped_until = world->now + duration;
    else if (choice == 4 && person != crowd->people)
        remove_person(person, true);
    else if (choice == 5 || choice == 6)
        person->user.node.stopped_until = max_u64(person->user.node.stopped_until, world->now + duration);
    else if (choice == 7)
        person->user.node.cut_from = person->user.node.cut_from ? NULL : home;
    else if (choice == 8)
        crowd->site.disk.tight = !crowd->site.disk.tight;
    else if (choice > 8)
        crowd->site.disk.failure = world_chance(world, 0.7) ? (double)world_between(world, 1, 10) / 10 : 0;
}

void scenario_havoc(struct world *world)
{
    struct crowd *crowd = gather(world, false);

    for (unsigned faults = world_between(world, 1, 10); faults; faults--) {
        world_run(world, world_scale(world, 0, 4 * crowd->longest_think + 100 * MILLISECOND), NULL, NULL);
        strike(crowd);
    }
    world_run(world, world_scale(world, 0, 15 * SECOND), NULL, NULL);
    crowd->site.disk.failure = 0;
    for (unsigned i = 0; i < crowd->count; i++)
        crowd->people[i].user.node.cut_from = NULL;
    world_run(world, 16 * SECOND, NULL, NULL);
    conclude(crowd);
}
