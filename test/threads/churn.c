/* test-churn ROUNDS PAUSE_MS: many threads use every engine at once through two shared clients, and check all
 * results. One client lasts and the other is new in each round. With 0 rounds it runs until stdin ends. */
#include "trib.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    RANKS = 4,
    THREADS = 2 * RANKS,
    CLIENTS = 2,
    COUNT = 6000,
    KEYS = 500,
    NAME_SIZE = 64,
};

struct worker {
    pthread_t thread;
    trib_client *client;
    trib_space *space;
    trib_combine *combine;
    trib_group_options group;
    char name[NAME_SIZE];
    int64_t numbers[COUNT], sums[COUNT];
};

static atomic_int holders;

static void require(int condition, int line)
{
    if (condition)
        return;
    fprintf(stderr, "churn.c:%d failed; the last error was: %s\n", line, trib_last_error());
    _Exit(1);
}
#define REQUIRE(condition) require(condition, __LINE__)
#define DO(call) require((call) == TRIB_OK, __LINE__)

static void use_group(struct worker *worker)
{
    int rank = worker->group.rank, everyone[RANKS];
    trib_request *requests[2];
    trib_group *group;

    DO(trib_group_join(worker->client, &worker->group, &group));
    for (int i = 0; i < COUNT; i++)
        worker->numbers[i] = (int64_t)i << rank;
    DO(trib_iallreduce(group, worker->numbers, worker->sums, COUNT, TRIB_I64, TRIB_SUM, &requests[0]));
    DO(trib_iallgather(group, &rank, everyone, sizeof rank, &requests[1]));
    /* Long enough, for one rank, that the background thread takes over. */
    poll(NULL, 0, rank ? 0 : 15);
    DO(trib_wait_all(requests, 2, NULL));
    DO(trib_allreduce(group, worker->numbers, worker->numbers, COUNT, TRIB_I64, TRIB_MAX));
    for (int64_t i = 0; i < COUNT; i++)
        REQUIRE(worker->sums[i] == i * ((1 << RANKS) - 1) && worker->numbers[i] == i << (RANKS - 1));
    for (int i = 0; i < RANKS; i++)
        REQUIRE(everyone[i] == i);
    DO(trib_group_get_info(group, &(trib_group_info)TRIB_GROUP_INFO_INIT));
    DO(trib_group_leave(group));
}

static void *send_records(void *combine)
{
    for (int key = 0; key < KEYS; key++)
        DO(trib_combine_send(combine, &(trib_record){&key, sizeof key, &(trib_value){key}}, 1, key % RANKS));
    DO(trib_combine_finish(combine));
    return NULL;
}

static void use_combine(struct worker *worker)
{
    trib_combine_options options = TRIB_COMBINE_OPTIONS_INIT;
    trib_group_options group = worker->group;
    int64_t missing = 0;
    trib_record record;
    pthread_t sender;

    options.fields = &(trib_field){TRIB_FIELD_SUM};
    options.field_count = 1;
    options.partial = group.rank % 2;
    group.name = "combine";
    DO(trib_combine_open(worker->client, &group, &options, &worker->combine));
    REQUIRE(pthread_create(&sender, NULL, send_records, worker->combine) == 0);
    for (int64_t key = group.rank; key < KEYS; key += RANKS)
        missing += RANKS * key;
    for (size_t count = 1; count;) {
        DO(trib_combine_receive(worker->combine, &record, 1, &count));
        missing -= count ? record.values->i64 : 0;
    }
    pthread_join(sender, NULL);
    REQUIRE(missing == 0);
    DO(trib_combine_close(worker->combine));
}

static void use_lock_and_keys(struct worker *worker)
{
    uint64_t first, second;
    int64_t before, after;
    trib_lock *lock;

    DO(trib_lock_acquire(worker->space, "lock", TRIB_EXCLUSIVE, TRIB_FOREVER, &lock));
    REQUIRE(holders++ == 0);
    DO(trib_fetch(worker->space, TRIB_FAA, "counter", 1, &before));
    DO(trib_fetch(worker->space, TRIB_FAA, "counter", 0, &after));
    REQUIRE(after == before + 1 && --holders == 0);
    DO(trib_lock_check(lock, NULL));
    DO(trib_lock_release(lock));

    DO(trib_seq_next(worker->space, "sequence", 3, &first));
    DO(trib_seq_next(worker->space, "sequence", 1, &second));
    REQUIRE(second >= first + 3);
    DO(trib_write(worker->space, worker->name, &first, sizeof first));
    DO(trib_delete(worker->space, worker->name));
}

static void use_topic(struct worker *worker)
{
    trib_subscription *subscription;
    trib_message message = {0};
    uint64_t stamp;

    DO(trib_subscribe(worker->space, "topic", 0, &subscription));
    DO(trib_publish(worker->space, "topic", worker->name, sizeof worker->name, &stamp));
    while (message.stamp < stamp)
        DO(trib_receive(subscription, &message, TRIB_FOREVER));
    REQUIRE(message.stamp == stamp && strcmp(message.data, worker->name) == 0);
    DO(trib_unsubscribe(subscription));
}

static int look_at_client(void *client)
{
    DO(trib_client_get_info(client, &(trib_client_info)TRIB_CLIENT_INFO_INIT));
    return 0;
}

static void *work(void *context)
{
    struct worker *worker = context;

    DO(trib_client_set_wait_hook(worker->client, look_at_client, worker->client, 2000));
    use_group(worker);
    use_lock_and_keys(worker);
    use_combine(worker);
    use_topic(worker);
    return NULL;
}

static void run_round(trib_client *const *clients, trib_space *const *spaces, unsigned long round)
{
    static struct worker workers[THREADS];
    char jobs[THREADS / RANKS][NAME_SIZE];

    for (int i = 0; i < THREADS / RANKS; i++)
        snprintf(jobs[i], sizeof jobs[i], "churn%lu-%d", round, i);
    for (int i = 0; i < THREADS; i++) {
        struct worker *worker = &workers[i];

        worker->client = clients[i % CLIENTS];
        worker->space = spaces[i % CLIENTS];
        worker->group = (trib_group_options){
            sizeof worker->group, "world", jobs[i / RANKS], i % RANKS, RANKS, 0, NULL, 0};
        snprintf(worker->name, sizeof worker->name, "round%lu-thread%d", round, i);
        REQUIRE(pthread_create(&worker->thread, NULL, work, worker) == 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
}

int main(int count, char **words)
{
    trib_client *clients[CLIENTS];
    trib_space *spaces[CLIENTS];

    REQUIRE(count == 3);
    unsigned long rounds = strtoul(words[1], NULL, 10), round = 0;
    int pause_ms = (int)strtol(words[2], NULL, 10);
    DO(trib_connect(NULL, &clients[0]));
    DO(trib_space_open(clients[0], NULL, &spaces[0]));
    do {
        DO(trib_connect(NULL, &clients[1]));
        DO(trib_space_open(clients[1], NULL, &spaces[1]));
        run_round(clients, spaces, round++);
        DO(trib_disconnect(clients[1]));
    } while (poll(&(struct pollfd){.events = POLLIN}, rounds == 0, pause_ms) == 0 && round != rounds);
    DO(trib_disconnect(clients[0]));
    printf("%lu\n", round);
    return 0;
}
