/* trib.h: sending and receiving a combine's records. */
#include "client/lib/combine/combine.h"
#include "client/lib/error.h"

enum {
    SEND_STRIDE = 256 /* records between two looks at whether a burst is ready */
};

static trib_status enter(trib_combine *combine)
{
    return combine ? client_enter(combine->client) : error_set(TRIB_ERR_ARGUMENT, "the combine is NULL");
}

static trib_status check_records(const trib_combine *combine, const trib_record *records, size_t count,
                                 int receiver)
{
    const struct recipe *recipe = &combine->combiner.recipe;

    if (receiver < TRIB_BY_HASH || receiver >= recipe->receivers)
        return error_set(TRIB_ERR_ARGUMENT, "rank %d is no receiver; give 0 to %d, or TRIB_BY_HASH", receiver,
                         recipe->receivers - 1);
    if (count && !records)
        return error_set(TRIB_ERR_ARGUMENT, "trib_combine_send: the records are NULL");
    for (size_t i = 0; i < count; i++) {
        if (records[i].key_size > TRIB_COMBINE_KEY_MAX)
            return error_set(TRIB_ERR_ARGUMENT, "record %zu has a key of %zu bytes; the limit is %d", i,
                             records[i].key_size, TRIB_COMBINE_KEY_MAX);
        if ((records[i].key_size && !records[i].key) || (recipe->field_count && !records[i].values))
            return error_set(TRIB_ERR_ARGUMENT, "the key or the values of record %zu are NULL", i);
    }
    return TRIB_OK;
}

struct room_wait {
    const trib_combine *combine;
    uint64_t freed;
};

static bool has_room(const void *subject)
{
    const struct room_wait *wait = subject;

    return combiner_freed(&wait->combine->combiner) != wait->freed || combine_is_over(wait->combine);
}

static bool never(const void *subject)
{
    (void)subject;
    return false;
}

/* The kernel charges by the call, so chunks leave in bursts. Each time it takes one look for new credit. */
static void offer_burst(trib_combine *combine)
{
    const struct combiner *combiner = &combine->combiner;
    uint64_t chunks = combiner_chunks(combiner);

    if (chunks - combine->chunks_offered <
        (uint64_t)combiner->lanes->duct.stream.burst * combiner->lane_count)
        return;
    combine->chunks_offered = chunks;
    progress_until(combine->client, never, NULL, 0);
}

static trib_status check_sending(trib_combine *combine)
{
    return combine->combiner.finishing
               ? error_set(TRIB_ERR_ARGUMENT, "this rank has already finished sending")
               : combine_status(combine);
}

/* Every wait lets other threads in, and one of them may finish or abort. */
static trib_status send_all(trib_combine *combine, const trib_record *records, size_t count, int receiver)
{
    struct combiner *combiner = &combine->combiner;
    trib_status status = check_sending(combine);

    for (size_t i = 0; i < count && status == TRIB_OK; status = check_sending(combine)) {
        size_t end = min_u64(i + SEND_STRIDE, count);

        while (i < end &&
               combiner_put(combiner, records[i].key, records[i].key_size, records[i].values, receiver))
            i++;
        if (i < end)
            combine_wait(combine, has_room, &(struct room_wait){combine, combiner_freed(combiner)});
        else
            offer_burst(combine);
    }
    return status;
}

trib_status trib_combine_send(trib_combine *combine, const trib_record *records, size_t count, int receiver)
{
    trib_status status = combine ? check_records(combine, records, count, receiver) : TRIB_OK;

    if (status == TRIB_OK)
        status = enter(combine);
    if (!combine || status != TRIB_OK)
        return status;
    status = send_all(combine, records, count, receiver);
    client_exit(combine->client);
    return status;
}

trib_status trib_combine_finish(trib_combine *combine)
{
    trib_status status = enter(combine);

    if (!combine || status != TRIB_OK)
        return status;
    combiner_finish(&combine->combiner);
    progress_hand_over(combine->client);
    status = combine_status(combine);
    client_exit(combine->client);
    return status;
}

/* On whichever thread serves the connection, so senders never wait for the application. */
void combine_merge_arrivals(struct combiner *combiner)
{
    struct merger *merger = &container_of(combiner, trib_combine, combiner)->merger;
    uint64_t values[MERGER_BATCH][RECIPE_WORDS_MAX];
    struct item records[MERGER_BATCH];

    for (unsigned i = 0; i < MERGER_BATCH; i++)
        records[i].values = values[i];
    while (combiner_readable(combiner)) {
        unsigned count = 0;

        while (count < MERGER_BATCH && combiner_next(combiner, &records[count]))
            count++;
        if (!merger_add(merger, records, count))
            *combiner->trouble = merger->failure;
        combiner_release(combiner);
    }
}

static bool is_complete(const void *subject)
{
    const trib_combine *combine = subject;

    return combine->combiner.complete || combine_is_over(combine);
}

static bool is_readable(const void *subject)
{
    return combiner_readable(&((const trib_combine *)subject)->combiner) || is_complete(subject);
}

/* Once it has all its records, only its own abort can fail a receiver. */
static trib_status receiver_status(trib_combine *combine)
{
    trib_status status = combine->combiner.complete && !combine->aborted ? TRIB_OK : combine_status(combine);

    if (status == TRIB_OK && combine->aborted)
        return combine_error(combine, &(struct failure){FAULT_CANCELLED, "this rank aborted the combine"});
    return status;
}

static trib_status receive_merged(trib_combine *combine, trib_record *records, size_t capacity, size_t *count)
{
    if (!is_complete(combine))
        combine_wait(combine, is_complete, combine);
    trib_status status = receiver_status(combine);
    if (status != TRIB_OK)
        return status;

    client_exit(combine->client);
    bool given = merger_give(&combine->merger, records, capacity, count);
    client_enter(combine->client);
    return given ? TRIB_OK : combine_error(combine, &combine->merger.failure);
}

static size_t read_partial(trib_combine *combine, trib_record *records, size_t capacity)
{
    size_t fields = combine->combiner.recipe.field_count, count = 0;
    struct item record = {.values = combine->values};

    capacity = fields ? min_u64(capacity, COMBINE_BATCH_VALUES / fields) : capacity;
    for (; count < capacity && combiner_next(&combine->combiner, &record); record.values += fields)
        records[count++] = (trib_record){record.key, record.key_size, (const trib_value *)record.values};
    return count;
}

static trib_status receive_partial(trib_combine *combine, trib_record *records, size_t capacity,
                                   size_t *count)
{
    struct combiner *combiner = &combine->combiner;
    bool was_complete = combiner->complete;
    trib_status status = receiver_status(combine);

    while (status == TRIB_OK && !*count && !combiner->complete) {
        /* What has come meanwhile is fetched with the new credit, before the records at hand run out. */
        if (combiner_release(combiner) && combiner_readable(combiner))
            progress_until(combine->client, never, NULL, 0);
        if (!is_readable(combine))
            combine_wait(combine, is_readable, combine);
        if (!combine_is_over(combine))
            *count = read_partial(combine, records, capacity);
        status = receiver_status(combine);
    }
    if (combiner->complete && !was_complete)
        progress_hand_over(combine->client);
    *count = status == TRIB_OK ? *count : 0;
    return status;
}

trib_status trib_combine_receive(trib_combine *combine, trib_record *records, size_t capacity, size_t *count)
{
    if (count)
        *count = 0;
    if (!combine || !records || !capacity || !count)
        return error_set(TRIB_ERR_ARGUMENT,
                         "trib_combine_receive: an argument is NULL, or the capacity is 0");
    if (!combine_receives(combine))
        return TRIB_OK;
    trib_status status = enter(combine);
    if (status != TRIB_OK)
        return status;
    if (combine->receiving) {
        status = error_set(TRIB_ERR_ARGUMENT, "another thread is receiving from this combine");
    } else {
        combine->receiving = true;
        status = (combine->partial ? receive_partial : receive_merged)(combine, records, capacity, count);
        combine->drained |= status == TRIB_OK && !*count;
        combine->receiving = false;
    }
    client_exit(combine->client);
    return status;
}
