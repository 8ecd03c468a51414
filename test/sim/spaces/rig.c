#include "test/sim/spaces/rig.h"

#define ROUND_TRIPS (5 * MILLISECOND)

struct rig rig;

static bool all_open(void *incarnation)
{
    for (const struct user *user = rig.users; user < rig.users + RIG_USERS; user++) {
        for (unsigned i = 0; i < SPACES && user->node.alive && user->node.stopped_until <= rig.world.now;
             i++) {
            if (user->spaces[i].state != SPACE_OPEN ||
                user->spaces[i].opened.generation == *(uint64_t *)incarnation)
                return false;
        }
    }
    return true;
}

void rig_setup(void)
{
    world_init(&rig.world, "rig", 1);
    site_build(&rig.site, &rig.world, 1, 0);
    fabric_start(&rig.site.fabric);
    for (unsigned i = 0; i < RIG_USERS; i++)
        user_start(&rig.users[i], rig.site.home, DEFAULT_TENANT, RIG_LEASE_MS);
    ck_assert(world_run(&rig.world, SECOND, all_open, &(uint64_t){0}));
}

void rig_teardown(void)
{
    for (unsigned i = 0; i < RIG_USERS; i++) {
        for (unsigned kind = 0; kind < SPACES && rig.users[i].node.alive; kind++) {
            list_each (struct space_lock, lock, &rig.users[i].spaces[kind].locks, node)
                lock->owner = NULL;
        }
        user_stop(&rig.users[i], true);
    }
    site_destroy(&rig.site);
    world_destroy(&rig.world);
}

Suite *rig_suite(const char *name, const TTest *const *tests)
{
    Suite *suite = suite_create(name);
    TCase *tcase = tcase_create(name);

    tcase_add_checked_fixture(tcase, rig_setup, rig_teardown);
    tcase_set_timeout(tcase, 60);
    for (; *tests; tests++)
        tcase_add_test(tcase, *tests);
    suite_add_tcase(suite, tcase);
    return suite;
}

void rig_run(uint64_t duration)
{
    world_run(&rig.world, duration, NULL, NULL);
}

void rig_restart(uint64_t downtime)
{
    uint64_t generation = rig.users[0].spaces[DURABLE].opened.generation;

    switch_crash(rig.site.home, downtime);
    ck_assert(world_run(&rig.world, downtime + SECOND, all_open, &generation));
}

struct space *rig_space(unsigned user, unsigned kind)
{
    return &rig.users[user].spaces[kind];
}

static void poke_soon(struct node *node, void *data)
{
    (void)data;
    world_poke(node);
}

/* Later, so that requests which are started together leave together. */
static void poke(const struct space *space)
{
    world_schedule(&rig.world, rig.world.now, &container_of(space->homes, struct user, homes)->node,
                   poke_soon, NULL);
}

static void finish(struct exchange *exchange, const struct record *answer, const struct failure *failure)
{
    struct call_back *call = container_of(exchange, struct call_back, exchange);

    ck_assert(!call->done);
    call->done = true;
    if (failure) {
        call->failure = *failure;
        return;
    }
    call->answer = *answer;
    *(char *)mempcpy(call->data, answer->data, answer->data_size) = '\0';
}

void rig_start(struct call_back *call, struct space *space, const char *name, struct record request)
{
    *call = (struct call_back){.exchange = {.finish = finish, .request = request}};
    strncpy(call->name, name, SPACE_NAME_MAX);
    call->exchange.request.name = (const uint8_t *)call->name;
    call->exchange.request.name_size = (uint8_t)strlen(name);
    space_submit(space, &call->exchange);
    poke(space);
}

static bool is_done(void *call)
{
    return ((struct call_back *)call)->done;
}

struct call_back *rig_wait(struct call_back *call)
{
    ck_assert_msg(world_run(&rig.world, 60 * SECOND, is_done, call), "no answer about %s", call->name);
    return call;
}

struct call_back *rig_ask(struct space *space, const char *name, struct record request)
{
    static struct call_back call;

    rig_start(&call, space, name, request);
    return rig_wait(&call);
}

static const struct call_back *succeed(struct space *space, const char *name, enum request_code code,
                                       uint64_t word)
{
    const struct call_back *call = rig_ask(space, name, (struct record){.code = code, .words = {word}});

    ck_assert_msg(!call->failure.fault, "%s: %s", name, call->failure.text);
    return call;
}

uint64_t rig_word(struct space *space, const char *name, enum request_code code, uint64_t word)
{
    return succeed(space, name, code, word)->answer.words[0];
}

const char *rig_read(struct space *space, const char *name)
{
    const struct call_back *call = succeed(space, name, REQUEST_READ, 0);

    return call->answer.outcome & OUTCOME_FOUND ? call->data : "nil";
}

struct record rig_writing(const char *value, uint64_t ttl_ms)
{
    return (struct record){.code = REQUEST_WRITE,
                           .words = {0, ttl_ms},
                           .data = (const uint8_t *)value,
                           .data_size = (uint16_t)strlen(value)};
}

static void notify(struct space_lock *lock, enum lock_news news, const struct failure *failure)
{
    struct claimant *claimant = lock->owner;

    if (claimant && news == LOCK_GRANTED) {
        claimant->token = lock->token;
        claimant->granted_at = rig.world.now;
    } else if (claimant && news == LOCK_LOST) {
        claimant->lost_at = rig.world.now;
    } else if (claimant && news == LOCK_REFUSED) {
        claimant->refusal = failure->fault;
    }
}

void rig_acquire(struct claimant *claimant, unsigned user, const char *name, bool shared, uint64_t deadline)
{
    *claimant = (struct claimant){0};
    claimant->lock =
        lock_acquire(rig_space(user, DURABLE), &(struct lock_wish){name, shared, deadline, notify, claimant});
    poke(rig_space(user, DURABLE));
    rig_run(ROUND_TRIPS);
}

void rig_release(struct claimant *claimant)
{
    poke(claimant->lock->space);
    if (claimant->token)
        lock_release(claimant->lock);
    else
        lock_cancel(claimant->lock);
    rig_run(ROUND_TRIPS);
}
