#include "dataplane/state.h"

#include <stdlib.h>

enum {
    SEARCH_MAX = 64 /* places, which bounds what one frame can cost */
};

struct matrix_entry *matrix_seek(struct matrix *matrix, uint64_t key, unsigned port)
{
    size_t home = (size_t)(matrix_home(matrix, key) - matrix->entries);

    for (size_t step = 0; step < SEARCH_MAX; home += ++step) {
        struct matrix_entry *entry = &matrix->entries[home % RTE_DIM(matrix->entries)];
        uint64_t found = atomic_load_explicit(&entry->key, memory_order_relaxed);

        if (found == key)
            return entry;
        if (found)
            continue;

        unsigned used = atomic_load_explicit(&matrix->used, memory_order_relaxed);
        if (used == MATRIX_PAIRS)
            break;
        matrix->places[used] = (uint16_t)(entry - matrix->entries);
        counter_set(&entry->port, port);
        atomic_store_explicit(&entry->key, key, memory_order_relaxed);
        atomic_store_explicit(&matrix->used, used + 1, memory_order_release);
        return entry;
    }
    return &matrix->overflow;
}

bool matrix_renew(struct dataplane *dataplane)
{
    unsigned count = dataplane->config.no_matrix ? 0 : dataplane->config.workers;
    struct matrix *matrices = count ? reallocarray(NULL, count, sizeof *matrices) : NULL;

    if (count && !matrices)
        return false;
    if (count) /* touches every page now, so that no worker waits for one */
        explicit_bzero(matrices, count * sizeof *matrices);
    dataplane->matrices = matrices;
    dataplane->matrix_since = dataplane_now();
    return true;
}

bool dataplane_matrix_clear(struct dataplane *dataplane)
{
    struct matrix *former = dataplane->matrices;

    if (!matrix_renew(dataplane))
        return false;
    slots_publish(dataplane);
    free(former);
    return true;
}

static void add_pairs(const struct dataplane *dataplane, const struct matrix *matrix,
                      struct matrix_status *status)
{
    for (unsigned i = 0, used = matrix->used; i < used; i++) {
        const struct matrix_entry *entry = &matrix->entries[matrix->places[i]];
        uint64_t key = be64toh(entry->key);
        unsigned port = (unsigned)counter_get(&entry->port);
        uint32_t source = (uint32_t)(key >> 32), destination = (uint32_t)key;
        status->pairs[status->count++] = (struct matrix_pair){
            .source = source,
            .destination = destination,
            .packets = counter_get(&entry->packets),
            .bytes = counter_get(&entry->bytes),
            .port = port == MATRIX_OWN ? "" : dataplane->slots[port].last_name,
            .from_uplink = port != MATRIX_OWN && bridge_is_uplink(&dataplane->bridge, port),
            .with_switch = source == dataplane->config.ip || destination == dataplane->config.ip,
        };
    }
    status->overflow_packets += counter_get(&matrix->overflow.packets);
    status->overflow_bytes += counter_get(&matrix->overflow.bytes);
}

static int compare_pairs(const void *first, const void *second)
{
    const struct matrix_pair *a = first, *b = second;

    if (a->source != b->source)
        return a->source < b->source ? -1 : 1;
    return (a->destination > b->destination) - (a->destination < b->destination);
}

/* Several workers may have seen one pair. */
static void join_equals(struct matrix_status *status)
{
    size_t kept = 0;

    qsort(status->pairs, status->count, sizeof *status->pairs, compare_pairs);
    for (const struct matrix_pair *pair = status->pairs; pair < status->pairs + status->count; pair++) {
        if (kept && compare_pairs(&status->pairs[kept - 1], pair) == 0) {
            status->pairs[kept - 1].packets += pair->packets;
            status->pairs[kept - 1].bytes += pair->bytes;
        } else {
            status->pairs[kept++] = *pair;
        }
    }
    status->count = kept;
}

bool dataplane_matrix_status(const struct dataplane *dataplane, struct matrix_status *status)
{
    *status = (struct matrix_status){.since = dataplane->matrix_since};
    if (!dataplane->matrices)
        return true;
    status->pairs =
        reallocarray(NULL, (size_t)dataplane->config.workers * MATRIX_PAIRS, sizeof *status->pairs);
    if (!status->pairs)
        return false;
    for (unsigned i = 0; i < dataplane->config.workers; i++)
        add_pairs(dataplane, &dataplane->matrices[i], status);
    join_equals(status);
    return true;
}
