/* Fuzz targets for what hosts and switches say to each other, in both directions and on uplinks. All but the
 * last run two leaves, a spine and three hosts. An input's first byte seeds them, and the rest is edits. */
#include "control/manager/program/programs.h"
#include "proto/combine/combiner.h"
#include "test/fuzz/fuzz.h"
#include "test/fuzz/tamper.h"
#include "test/sim/scenario.h"
#include "test/sim/secrecy.h"
#include "test/sim/spaces/user.h"

#include <stdlib.h>

#define DURATION (300 * MILLISECOND)

enum {
    HOSTS = 3,
    STEPS = 3,
    RECORDS = 60,
    SOCKET_BUFFER = 1 << 20,
};

struct actor {
    struct user user;
    unsigned rank, done;
    struct membership membership;
    struct combiner combiner;
    struct exchange exchanges[REQUEST_PUBLISH + 1], call;
};

static struct world world;
static struct actor actors[HOSTS];
static bool untouched;
static unsigned successes;

static void begin(const uint8_t *data, size_t size)
{
    world_init(&world, "fuzz", size ? data[0] : 0);
    untouched = size <= 1;
    successes = 0;
}

static void edit_and_run(const uint8_t *data, size_t size)
{
    tamper_begin(&world, data + (size > 0), size - (size > 0));
    world_run(&world, DURATION, NULL, NULL);
}

static void run_job(const uint8_t *data, size_t size)
{
    struct cluster cluster;

    fabric_build(&cluster.fabric, &world, 1, 2, 1);
    cluster.fabric.switches[0].config.workers = world_between(&world, 1, 2);
    cluster_init(&cluster, HOSTS);
    struct job *job = job_add(&cluster, (unsigned[]){0, 1, 2}, HOSTS, STEPS);
    job->unchecked = !untouched && !world.secrecy; /* with encryption, no edit may change a result */
    job->depth = 2;
    for (unsigned i = 0; i < STEPS; i++)
        random_step(&job->steps[i], &world, HOSTS, 6000);
    fabric_start(&cluster.fabric);
    for (unsigned i = 0; i < HOSTS; i++) {
        cluster.processes[i].leaf = i / 2;
        process_start(&cluster.processes[i], DEFAULT_TENANT, SOCKET_BUFFER);
    }
    edit_and_run(data, size);
    if (untouched)
        job_require_success(job);
    for (unsigned i = 0; i < HOSTS; i++) {
        if (cluster.processes[i].node.alive)
            process_kill(&cluster.processes[i]);
    }
    cluster_destroy(&cluster);
}

static void fuzz_collectives(const uint8_t *data, size_t size)
{
    begin(data, size);
    run_job(data, size);
    world_destroy(&world);
}

static void fuzz_encrypted(const uint8_t *data, size_t size)
{
    begin(data, size);
    secrecy_begin(&world);
    run_job(data, size);
    secrecy_end(&world);
    world_destroy(&world);
}

static enum trib_answer echo(struct trib_context *context, struct trib_question *question)
{
    (void)context;
    memcpy(question->state, question->key, question->key_size);
    memcpy(question->reply, question->request, question->reply_size = question->request_size);
    return TRIB_ANSWER_YES;
}

TRIB_PROGRAM(.answer = echo, .state_size = SPACE_NAME_MAX);

static void run_actors(const uint8_t *data, size_t size, uint64_t (*act)(struct user *user))
{
    struct site site;

    begin(data, size);
    site_build(&site, &world, 2, 0);
    fabric_start(&site.fabric);
    fuzz_require(programs_load(site.home->manager,
                               &(struct program_config){.name = "echo", .linked = &trib_program},
                               &(struct failure){0}),
                 "the program loads");
    memset(actors, 0, sizeof actors);
    for (unsigned i = 0; i < HOSTS; i++) {
        actors[i].rank = i;
        actors[i].user.act = act;
        user_start(&actors[i].user, &site.fabric.switches[i / 2], DEFAULT_TENANT, SPACE_LEASE_MIN_MS);
    }
    edit_and_run(data, size);
    for (struct actor *actor = actors; actor < actors + HOSTS; actor++) {
        successes += actor->combiner.complete;
        list_each (struct membership, membership, &actor->user.session.memberships, node)
            membership_quit(&actor->user.session, membership, &(struct failure){.fault = FAULT_SYSTEM});
        if (actor->membership.combiner)
            combiner_free(&actor->combiner);
        user_stop(&actor->user, true);
    }
    site_destroy(&site);
    world_destroy(&world);
}

static void touch(const void *bytes, size_t size)
{
    if (size)
        free(fuzz_copy(bytes, size, size));
}

static void join_combine(struct actor *actor)
{
    actor->combiner.recipe = (struct recipe){HOSTS, 3, .fields = {FIELD_SUM, FIELD_COUNT, FIELD_MIN_F64}};
    actor->membership = (struct membership){.key.name = "combine",
                                            .rank = actor->rank,
                                            .size = HOSTS,
                                            .join_timeout_ms = DEFAULT_JOIN_TIMEOUT_MS,
                                            .nonce = world_random(&world),
                                            .combiner = &actor->combiner};
    session_join(&actor->user.session, &actor->membership, world.now);
}

static uint64_t act_in_combine(struct user *user)
{
    struct actor *actor = container_of(user, struct actor, user);
    uint64_t values[RECIPE_FIELDS_MAX] = {UINT64_C(1) << 62};
    struct item record = {.values = values};
    static uint8_t key[2000];

    if (!actor->membership.combiner)
        join_combine(actor);
    if (actor->membership.state == MEMBERSHIP_OVER || !combiner_begun(&actor->combiner))
        return NEVER;
    for (; actor->done < RECORDS; actor->done++) {
        if (!combiner_put(&actor->combiner, key, actor->done == 7 ? sizeof key : actor->done % 20, values,
                          COMBINER_BY_HASH))
            break;
    }
    if (actor->done == RECORDS && !actor->combiner.finishing)
        combiner_finish(&actor->combiner);
    do {
        while (combiner_next(&actor->combiner, &record))
            touch(record.key, record.key_size);
        combiner_release(&actor->combiner);
    } while (combiner_readable(&actor->combiner));
    return NEVER;
}

static void fuzz_combine(const uint8_t *data, size_t size)
{
    run_actors(data, size, act_in_combine);
    fuzz_require(!untouched || successes == HOSTS, "an undisturbed combine is complete");
}

static void take_answer(struct exchange *exchange, const struct record *answer, const struct failure *failure)
{
    (void)exchange;
    successes += !failure;
    if (!failure)
        touch(answer->data, answer->data_size);
}

static void take_lock_news(struct space_lock *lock, enum lock_news news, const struct failure *failure)
{
    (void)lock, (void)news, (void)failure;
}

static void take_deliveries(struct subscription *subscription, const struct failure *failure)
{
    (void)failure;
    for (struct delivery *delivery; (delivery = subscription_take(subscription));)
        free(delivery);
}

static uint64_t act_in_space(struct user *user)
{
    struct actor *actor = container_of(user, struct actor, user);
    struct space *space = &user->spaces[world.seed % SPACES];

    if (actor->done || space->state != SPACE_OPEN)
        return NEVER;
    actor->done = 1;
    subscription_start(space, "name", 1, take_deliveries, actor);
    lock_acquire(space, &(struct lock_wish){"name", actor->rank % 2, NEVER, take_lock_news, actor});
    for (unsigned code = REQUEST_READ; code <= REQUEST_PUBLISH; code++) {
        bool has_data = code == REQUEST_WRITE || code == REQUEST_CAS || code == REQUEST_PUBLISH;
        bool compares = code == REQUEST_CAADD || code == REQUEST_CASUB;

        actor->exchanges[code] =
            (struct exchange){.finish = take_answer,
                              .request = {.code = code,
                                          .name = (const uint8_t *)"name",
                                          .name_size = 4,
                                          .data = (const uint8_t *)"41",
                                          .data_size = has_data ? 2 : 0,
                                          .words = {code != REQUEST_LIST, 0, 0, compares ? COMPARE_GE : 0}}};
        space_submit(space, &actor->exchanges[code]);
    }
    actor->call = actor->exchanges[REQUEST_PUBLISH];
    actor->call.request.code = REQUEST_CALL;
    actor->call.request.words[0] = strlen("echo");
    actor->call.request.data = (const uint8_t *)"echo 41";
    actor->call.request.data_size = strlen("echo 41");
    space_submit(space, &actor->call);
    return NEVER;
}

static void fuzz_spaces(const uint8_t *data, size_t size)
{
    run_actors(data, size, act_in_space);
    fuzz_require(!untouched || successes == HOSTS * (REQUEST_PUBLISH + 1),
                 "every undisturbed request is answered");
}

/* The readers that need no state, on raw bytes. */
static void fuzz_messages(const uint8_t *data, size_t size)
{
    static struct message message;
    static uint8_t written[MESSAGE_SIZE_MAX], again[MESSAGE_SIZE_MAX];
    struct handshake handshake;
    struct record record;

    if (size <= MESSAGE_SIZE_MAX && message_read(&message, data, size)) {
        size_t length = message_write(&message, written);

        fuzz_require(message_read(&message, written, length) && message_write(&message, again) == length &&
                         memcmp(written, again, length) == 0,
                     "a message that was read can be passed on");
    }
    if (size >= WIRE_HEADER_SIZE)
        handshake_read(&handshake, data, size);
    if (size >= CALL_DESCRIPTOR_SIZE)
        call_text((char[CALL_TEXT_SIZE]){0}, data, &(struct operator_set){.count = 1});
    for (int request = 0; request < 2; request++) {
        if (record_read(&record, data, size, request))
            touch(record.name, record.name_size + record.data_size);
    }
}

const struct target targets[] = {{"collectives", fuzz_collectives}, {"encrypted", fuzz_encrypted},
                                 {"combine", fuzz_combine},         {"spaces", fuzz_spaces},
                                 {"messages", fuzz_messages},       {0}};
