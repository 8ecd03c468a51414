/* usage: PROGRAM add|lock|hold SERVER CLIENT DEPTH NAMES PAUSE_US WITNESS
 *
 * Prepares, prints "ready", and reads a line with two times in nanoseconds since 1970. It then works until
 * the second, and prints as JSON what it did after the first. It stays until its input ends. */
#include "test/bench/load/load.h"

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_ROUNDS = 1 << 22,
    STRIDE = 1000003, /* a prime, so that every name has its turn, in no helpful order */
};

/* A file that all clients map, to see each other in the lock. etcd.go has the same layout. */
struct witness {
    _Atomic uint32_t inside, last;
};

static struct load load;
static struct witness *witness;
static uint64_t passes, hand_overs;
static unsigned turn, place;

static int64_t now_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Names the next requests, and says how often each name has been used before. */
static void name_round(char kind, unsigned count, uint64_t *uses)
{
    unsigned step = STRIDE % load.names;

    for (unsigned i = 0; i < count; i++) {
        char *name = load.name[i];

        if (load.names > 1 || name[0] != kind) {
            uint64_t number = (uint64_t)load.client << 32 | place;

            name[0] = kind;
            for (int digit = LOAD_NAME_BYTES - 1; digit > 0; digit--, number >>= 4)
                name[digit] = "0123456789abcdef"[number & 15];
        }
        uses[i] = passes;
        place += place + step < load.names ? step : step - load.names;
        if (++turn == load.names) {
            turn = 0;
            passes++;
        }
    }
}

static void add(unsigned count)
{
    static uint64_t old[LOAD_MAX_DEPTH], expected[LOAD_MAX_DEPTH];

    name_round('k', count, expected);
    server_add(&load, count, old);
    for (unsigned i = 0; i < count; i++) {
        if (old[i] != expected[i])
            errx(1, "%s was %" PRIu64 ", not %" PRIu64, load.name[i], old[i], expected[i]);
    }
}

static void contend(unsigned count)
{
    while (count--) {
        server_lock(&load);
        if (atomic_exchange(&witness->inside, 1))
            errx(1, "two clients held the lock at once");
        hand_overs += atomic_exchange(&witness->last, load.client) != load.client;
        witness->inside = 0;
        server_unlock();
    }
}

static uint64_t unused[LOAD_MAX_DEPTH];

static void hold(unsigned count)
{
    name_round('h', count, unused);
    server_hold(&load, count, true);
}

static void cycle(unsigned count)
{
    name_round('c', count, unused);
    server_hold(&load, count, false);
}

static const struct work {
    const char *name;
    void (*prepare)(unsigned count); /* on each name once */
    void (*round)(unsigned count);
    unsigned requests; /* for each name of a round */
} works[] = {
    {"add", add, add, 1},
    {"lock", contend, contend, 1},
    {"hold", hold, cycle, 2},
};

static void measure(const struct work *work, int64_t from_ns, int64_t until_ns)
{
    static float round_us[MAX_ROUNDS];
    int64_t offset_ns = now_ns(CLOCK_REALTIME) - now_ns(CLOCK_MONOTONIC);
    uint64_t counted_hand_overs = 0;
    size_t rounds = 0;

    for (int64_t began_ns = now_ns(CLOCK_MONOTONIC), ended_ns;; began_ns = ended_ns) {
        hand_overs = 0;
        work->round(load.depth);
        ended_ns = now_ns(CLOCK_MONOTONIC);
        if (ended_ns + offset_ns > until_ns)
            break;
        if (ended_ns + offset_ns < from_ns)
            continue;
        if (rounds == MAX_ROUNDS)
            errx(1, "more than %d rounds: measure for less time", MAX_ROUNDS);
        round_us[rounds++] = (float)(ended_ns - began_ns) / 1000;
        counted_hand_overs += hand_overs;
    }
    printf("{\"requests\": %zu, \"hand_overs\": %" PRIu64 ", \"round_us\": [",
           rounds * load.depth * work->requests, counted_hand_overs);
    for (size_t i = 0; i < rounds; i++)
        printf("%s%.1f", i ? "," : "", round_us[i]);
    puts("]}");
}

static void map_witness(const char *path)
{
    int file = open(path, O_RDWR);

    witness = mmap(NULL, sizeof(*witness), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (witness == MAP_FAILED)
        err(1, "%s", path);
    close(file);
}

int main(int argc, char **argv)
{
    const struct work *work = NULL;
    char line[64], *rest;

    for (size_t i = 0; argc == 8 && i < sizeof(works) / sizeof(*works); i++)
        work = strcmp(argv[1], works[i].name) == 0 ? &works[i] : work;
    if (!work || (work->prepare == hold && !server_hold))
        errx(2, "give add|lock|hold SERVER CLIENT DEPTH NAMES PAUSE_US WITNESS");
    load.server = argv[2];
    load.client = strtoul(argv[3], NULL, 10);
    load.depth = strtoul(argv[4], NULL, 10);
    load.names = strtoul(argv[5], NULL, 10);
    load.pause_us = strtoul(argv[6], NULL, 10);
    if (!load.depth || load.depth > LOAD_MAX_DEPTH || !load.names || load.names >= STRIDE)
        errx(2, "DEPTH must be from 1 to %d, and NAMES from 1 to %d", LOAD_MAX_DEPTH, STRIDE - 1);
    map_witness(argv[7]);
    setlinebuf(stdout);

    server_connect(&load);
    for (unsigned left = load.names, count; left; left -= count) {
        count = left < load.depth ? left : load.depth;
        work->prepare(count);
    }
    puts("ready");
    if (!fgets(line, sizeof(line), stdin))
        return 1;

    int64_t from_ns = strtoll(line, &rest, 10);
    measure(work, from_ns, strtoll(rest, NULL, 10));
    return fgets(line, sizeof(line), stdin) != NULL;
}
