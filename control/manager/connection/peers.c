/* A lossy link loses datagrams but answers as fast as any. A throttled one holds data in a queue, so nearly
 * all its round trips are long, and it may overflow too. A slow rank's link shows neither. */
#include "control/manager/connection/peers.h"

#include "control/manager/hash.h"

#include <stdlib.h>

#define LOSSY_FROM 0.002
#define QUEUE_DELAY_MIN MILLISECOND
#define COMPARED_FOR (10 * SECOND)

enum {
    LOSSES_MIN = 8,
    ROUND_TRIPS_MIN = 3 * GAUGE_FEEDING,
    QUEUE_BYTES_MIN = 16384,
    TIMES_SLOWER = 8,
    TIMES_SLOWER_THAN_SWITCHES = 32, /* for a host with no other to compare: switches answer faster */
};

void peers_init(struct peers *peers)
{
    list_init(&peers->records);
    list_init(&peers->idle);
    for (unsigned i = 0; i < PEERS_BUCKETS; i++)
        list_init(&peers->by_address[i]);
}

void peers_destroy(struct peers *peers)
{
    list_each (struct peer_record, record, &peers->records, node)
        free(record);
}

struct peer_record *peers_hold(struct peers *peers, const struct peer *address)
{
    struct list *bucket = &peers->by_address[hash_pair(address->ip, address->port) % PEERS_BUCKETS];

    list_each (struct peer_record, record, bucket, by_address) {
        if (record->ip == address->ip && record->port == address->port) {
            peers->idle_count -= record->connections++ == 0;
            list_remove(&record->idle);
            return record;
        }
    }
    struct peer_record *record = malloc(sizeof *record);
    if (!record)
        return NULL;
    *record = (struct peer_record){.ip = address->ip, .port = address->port, .connections = 1};
    list_init(&record->idle);
    list_push(&peers->records, &record->node);
    list_push(bucket, &record->by_address);
    return record;
}

void peers_release(struct peers *peers, struct peer_record *record)
{
    if (--record->connections)
        return;
    list_push(&peers->idle, &record->idle);
    if (++peers->idle_count <= PEERS_IDLE_MAX)
        return;
    struct peer_record *oldest = container_of(list_pop(&peers->idle), struct peer_record, idle);
    list_remove(&oldest->node);
    list_remove(&oldest->by_address);
    free(oldest);
    peers->idle_count--;
}

static bool is_host(const struct peer_record *record)
{
    return !record->name[0];
}

/* 0 if it has too few. */
static uint64_t round_trip_at(const struct peer_record *record, double share)
{
    struct durations round_trips = gauge_round_trips(&record->gauge);

    return durations_count(&round_trips) < ROUND_TRIPS_MIN ? 0 : durations_quantile(&round_trips, share);
}

static bool loses(const struct gauge *gauge, enum figure lost)
{
    return gauge->losses >= LOSSES_MIN && gauge_loss(gauge, lost) >= LOSSY_FROM;
}

/* A busy host answers late now and then, and a distant one always, but only a queue is full of data. */
static bool queues(const struct peer_record *record, unsigned times)
{
    uint64_t delay = round_trip_at(record, 0.25);
    double rate = gauge_rate(&record->gauge, FIGURE_RX_BYTES) + gauge_rate(&record->gauge, FIGURE_TX_BYTES);

    return record->usual_round_trip && delay >= max_u64(QUEUE_DELAY_MIN, times * record->usual_round_trip) &&
           rate * (double)delay / SECOND >= QUEUE_BYTES_MIN;
}

/* `medians` has one for each link with recent traffic, and `hosts` of those lead to hosts. */
static void judge(struct peer_record *record, struct durations medians, unsigned hosts)
{
    uint64_t own = round_trip_at(record, 0.5);

    medians.counts[histogram_bucket(own)] -= own > 0;
    record->usual_round_trip = durations_quantile(&medians, 0.5);
    if (queues(record, is_host(record) && hosts < 2 ? TIMES_SLOWER_THAN_SWITCHES : TIMES_SLOWER))
        record->condition = LINK_THROTTLED;
    else if (loses(&record->gauge, FIGURE_RX_LOST) || loses(&record->gauge, FIGURE_TX_LOST))
        record->condition = LINK_LOSSY;
    else
        record->condition = LINK_GOOD;
}

void peers_judge(struct peers *peers, uint64_t now)
{
    struct durations medians = {0};
    unsigned hosts = 0;

    list_each (struct peer_record, record, &peers->records, node) {
        uint64_t median = now - record->gauge.fed_at < COMPARED_FOR ? round_trip_at(record, 0.5) : 0;

        if (median)
            durations_add(&medians, median);
        hosts += median && is_host(record);
    }
    list_each (struct peer_record, record, &peers->records, node) {
        if (record->gauge.fed_at >= peers->judged_at && now - record->gauge.fed_at < COMPARED_FOR)
            judge(record, medians, hosts);
    }
    peers->judged_at = now;
}

const char *link_condition_name(enum link_condition condition)
{
    static const char *const names[] = {
        [LINK_GOOD] = "good", [LINK_LOSSY] = "lossy", [LINK_THROTTLED] = "throttled"};

    return names[condition];
}
