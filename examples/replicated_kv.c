/* A replicated key-value store on ordered multicast. Every replica applies the same changes in the same
 * order, so all hold the same table.
 *
 *     cc replicated_kv.c -o replicated-kv -pthread $(pkg-config --cflags --libs trib)
 *     ./replicated-kv TOPIC
 *
 * Start any number, and type "set KEY VALUE", "get KEY" or "dump" into any of them. The table lives only in
 * the replicas: a real store would also hand a snapshot to one that has missed changes. */
#include <trib.h>

#include <err.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct pair {
    char key[64], value[256];
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t advanced = PTHREAD_COND_INITIALIZER;
static void *table;
static uint64_t applied; /* the stamp of the last message in the table */

static void must(trib_status status)
{
    if (status != TRIB_OK)
        errx(1, "%s", trib_last_error());
}

static int by_key(const void *a, const void *b)
{
    return strcmp(((const struct pair *)a)->key, ((const struct pair *)b)->key);
}

static int parse_set(const char *line, struct pair *pair)
{
    int end = 0;

    return sscanf(line, "set %63s%*[ ]%255[^\n]%n", pair->key, pair->value, &end) == 2 && !line[end];
}

static void store(const struct pair *pair)
{
    struct pair **slot = tsearch(pair, &table, by_key);

    if (!slot || (*slot == pair && !(*slot = malloc(sizeof(*pair)))))
        errx(1, "out of memory");
    **slot = *pair;
}

static void *follow(void *subscription)
{
    for (;;) {
        trib_message message;
        struct pair pair;

        must(trib_receive(subscription, &message, TRIB_FOREVER));
        if (message.missed)
            errx(1, "this replica has missed changes, from stamp %llu on", (unsigned long long)message.stamp);
        pthread_mutex_lock(&mutex);
        if (parse_set(message.data, &pair))
            store(&pair);
        applied = message.stamp;
        pthread_cond_broadcast(&advanced);
        pthread_mutex_unlock(&mutex);
    }
}

static void print_pair(const void *node, VISIT visit, int depth)
{
    const struct pair *pair = *(struct pair *const *)node;

    (void)depth;
    if (visit == postorder || visit == leaf)
        printf("%s %s\n", pair->key, pair->value);
}

static void answer(const char *line)
{
    struct pair pair;

    if (parse_set(line, &pair)) {
        puts("ok");
    } else if (sscanf(line, "get %63s", pair.key) == 1) {
        struct pair **found = tfind(&pair, &table, by_key);

        puts(found ? (*found)->value : "(none)");
    } else if (strcmp(line, "dump") == 0) {
        twalk(table, print_pair);
    } else {
        warnx("type \"set KEY VALUE\" (up to 63 and 255 bytes), \"get KEY\" or \"dump\"");
    }
    fflush(stdout);
}

int main(int argc, char **argv)
{
    trib_client *client;
    trib_space *space;
    trib_subscription *subscription;
    pthread_t follower;
    char *line = NULL;
    size_t room = 0;

    if (argc != 2)
        errx(2, "name the topic");
    must(trib_connect(NULL, &client));
    must(trib_space_open(client, NULL, &space));
    must(trib_subscribe(space, argv[1], 1, &subscription));
    if (pthread_create(&follower, NULL, follow, subscription) != 0)
        errx(1, "cannot start a thread");

    /* Reads are published too: once its own stamp is back, a replica has every change made before it. */
    while (getline(&line, &room, stdin) > 0) {
        uint64_t stamp;

        line[strcspn(line, "\n")] = '\0';
        must(trib_publish(space, argv[1], line, strlen(line), &stamp));
        pthread_mutex_lock(&mutex);
        while (applied < stamp)
            pthread_cond_wait(&advanced, &mutex);
        answer(line);
        pthread_mutex_unlock(&mutex);
    }
    free(line);
    return 0;
}
