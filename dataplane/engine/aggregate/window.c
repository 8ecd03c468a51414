/* The aggregation engine's life and its window: what is stable, and how much credit children get. */
#include "dataplane/engine/aggregate/lane.h"

enum {
    LINE = 64
};

static struct aggregate *lane_of(struct instance *instance)
{
    return container_of(instance, struct aggregate, instance);
}

static void raise_fault(struct aggregate *lane)
{
    lane->faulted = true;
    instance_fault(&lane->instance);
}

void aggregate_blame(struct link *link)
{
    struct aggregate *lane = link->lane;

    counter_add(&link->path->config.drops[WIRE_DROP_PAYLOAD], 1);
    if (!lane->faulted) {
        lane->dispute = (struct dispute){.child = {link->index}};
        raise_fault(lane);
    }
}

void aggregate_heard(struct stream *stream)
{
    struct link *link = link_of(stream);

    counter_set(&link->heard, true);
    counter_set(&link->confirmed, stream->peer_mark);
    instance_wake(&link->lane->instance);
}

static uint64_t mark_of(const struct link *child)
{
    return child->stream.peer_mark;
}

static uint64_t credit_of(const struct link *child)
{
    return child->stream.peer_credit;
}

/* Values only rise, so the search can stop at any child that still has the old minimum. */
static inline uint64_t least(const struct aggregate *lane, uint64_t (*value_of)(const struct link *),
                             uint64_t old, unsigned *holder)
{
    uint64_t found = NEVER;

    for (unsigned i = 0, at = *holder; i < lane->child_count && found > old; i++) {
        if (value_of(&lane->links[at]) < found) {
            found = value_of(&lane->links[at]);
            *holder = at;
        }
        at = at + 1 < lane->child_count ? at + 1 : 0;
    }
    return found;
}

/* Only a child that lies can confirm a slot that is still open. */
static void free_stable(struct aggregate *lane, uint64_t stable)
{
    for (uint64_t end = min_u64(stable, lane->room); lane->stable < end; lane->stable++) {
        struct slot **place = &lane->slots[lane->stable % LIMIT_WINDOW_MAX];

        if (!*place)
            continue;
        if ((*place)->state == SLOT_OPEN)
            return;
        instance_put_cell(&lane->instance, &(*place)->cell);
        *place = NULL;
    }
    lane->stable = lane->instance.progress = max_u64(lane->stable, stable);
}

/* Room follows the child that has queued least, so a late rank ties up no memory. Chunks also come from
 * above, so the root's credit keeps within the room of every switch, and the others pass it on. */
static void extend_credit(struct aggregate *lane)
{
    unsigned demand = min_u64(max_u64(lane->wanted, lane->stable) - lane->stable, LIMIT_WINDOW_MAX);
    unsigned allowed = instance_allowance(&lane->instance, demand);

    lane->room = max_u64(lane->room, lane->stable + min_u64(demand, allowed));
    lane->credit = is_root(lane)
                       ? lane->room
                       : max_u64(min_u64(lane->room, parent_of(lane)->stream.peer_credit), lane->stable);
    instance_promise(&lane->instance, (unsigned)(lane->room - lane->stable));
}

/* Whether the child would wait if the news waited for data to ride on. */
static bool is_waiting(const struct aggregate *lane, const struct link *child)
{
    const struct stream *stream = &child->stream;
    uint64_t window = lane->credit - lane->stable, told = stream->told_credit;
    bool more = stream_news(lane->credit, told, window, lane->wanted);

    if (!child->host)
        return more || stream_news(lane->stable, stream->told_mark, window, lane->credit);
    return stream->peer_mark >= told ||
           (stream->peer_credit > told + LIMIT_WINDOW_MIN &&
            (more || (lane->credit > told && lane->credit + LIMIT_WINDOW_MIN >= lane->wanted)));
}

/* A host whose mark is beyond the credit has no part in the chunks before that, and is left in peace. Results
 * go first to the child that has waited longest: ranks that share a CPU run again in that order. */
static void tell_children(struct aggregate *lane)
{
    list_each (struct link, child, &lane->turns, turn) {
        if (!counter_get(&child->heard) || (child->host && child->stream.peer_mark >= lane->credit))
            continue;
        stream_tell(&child->stream, lane->stable, lane->credit, is_waiting(lane, child));
        if (child->cursor < lane->log.end)
            stream_wake_last(&child->stream);
    }
    lane->announced_end = lane->log.end;
}

static void tell_parent(struct aggregate *lane)
{
    struct stream *stream = &parent_of(lane)->stream;
    uint64_t mark = min_u64(lane->confirmed, lane->room), window = lane->room - lane->stable;

    stream_tell(stream, mark, lane->room,
                stream_news(mark, stream->told_mark, window, lane->credit) ||
                    stream_news(lane->room, stream->told_credit, window, lane->wanted));
}

/* Calls that disagree always meet in the first lane, which has the descriptors to say how. It gets there once
 * every rank has come as far. */
static void raise_dispute(struct aggregate *lane)
{
    if (lane->faulted || lane->disputed > lane->stable)
        return;
    if (lane->first_lane) {
        raise_fault(lane);
    } else if (lane->wanted > lane->disputed + LIMIT_WINDOW_MIN) {
        lane->faulted = true;
        instance_doubt(&lane->instance);
    }
}

static void settle(struct instance *instance)
{
    struct aggregate *lane = lane_of(instance);
    uint64_t old_stable = lane->stable, old_credit = lane->credit;

    lane->confirmed = least(lane, mark_of, lane->confirmed, &lane->least_confirmed);
    lane->wanted = least(lane, credit_of, lane->wanted, &lane->least_wanted);
    free_stable(lane, min_u64(lane->confirmed, is_root(lane) ? NEVER : parent_of(lane)->stream.peer_mark));
    extend_credit(lane);
    raise_dispute(lane);

    if (!is_root(lane))
        tell_parent(lane);
    if (lane->stable != old_stable || lane->credit != old_credit || lane->log.end != lane->announced_end)
        tell_children(lane);
}

static void open_lane(struct instance *instance)
{
    struct aggregate *lane = lane_of(instance);

    for (struct link *link = lane->links; link <= parent_of(lane) && link->path; link++)
        stream_open(&link->stream, link->path, lane->stable);
    if (!is_root(lane))
        stream_greet(&parent_of(lane)->stream);
}

static void close_lane(struct instance *instance)
{
    struct aggregate *lane = lane_of(instance);

    for (struct link *link = lane->links; link <= parent_of(lane); link++)
        stream_close(&link->stream);
}

/* Of bytes that crossed every child's link. */
static uint64_t all_but_one(const struct aggregate *lane, const struct counter *counter)
{
    uint64_t bytes = counter_get(counter);

    return bytes - bytes / lane->child_count;
}

static void describe(const struct instance *instance, struct engine_status *status)
{
    const struct aggregate *lane = container_of(instance, const struct aggregate, instance);
    const struct link *parent = &lane->links[lane->child_count];
    uint64_t contributed = 0, least_confirmed = NEVER, most_confirmed = 0;

    status->operations += counter_get(&lane->operations);
    status->bytes_in += counter_get(&lane->bytes_in);
    status->bytes_out += counter_get(&lane->bytes_out);
    status->bytes_up += counter_get(&lane->bytes_up);
    status->bytes_saved += counter_get(&lane->bytes_copied) + all_but_one(lane, &lane->bytes_folded) +
                           all_but_one(lane, &lane->bytes_shared);
    if (instance->pace)
        pace_describe(instance->pace, &status->pace);
    for (const struct link *link = lane->links; link <= parent; link++)
        status_add_stream(status, &link->stream);
    status->parent_late |= counter_get(&parent->contributed) < counter_get(&lane->partials);
    for (const struct link *child = lane->links; child < parent; child++) {
        contributed = max_u64(contributed, counter_get(&child->contributed));
        least_confirmed = min_u64(least_confirmed, counter_get(&child->confirmed));
        most_confirmed = max_u64(most_confirmed, counter_get(&child->confirmed));
    }
    for (const struct link *child = lane->links; child < parent; child++) {
        if (!counter_get(&child->heard) || counter_get(&child->contributed) < contributed ||
            (counter_get(&child->confirmed) == least_confirmed && least_confirmed < most_confirmed))
            bit_set(status->late, child->index);
    }
}

static const struct engine aggregate_engine = {open_lane, settle, close_lane, describe};

static size_t whole_lines(size_t bytes)
{
    return (bytes + LINE - 1) / LINE * LINE;
}

static size_t lengths_at(unsigned child_count)
{
    return offsetof(struct slot, arrived) + (child_count / 64 + 1) * sizeof(uint64_t);
}

static size_t buffers_at(unsigned child_count)
{
    return whole_lines(lengths_at(child_count) + (child_count + 1) * sizeof(uint16_t));
}

/* The links are followed by the children of `pace`, those by the links' queues, and those by `link_of_rank`.
 */
size_t aggregate_size(const struct lane_place *place)
{
    return sizeof(struct aggregate) + place->size * sizeof(uint16_t) +
           place->child_count * sizeof(struct pace_child) +
           (place->child_count + 1) * (sizeof(struct link) + LIMIT_WINDOW_MAX * sizeof(uint16_t));
}

size_t aggregate_cell_size(unsigned child_count, unsigned chunk_size)
{
    return buffers_at(child_count) + (child_count + 1) * whole_lines(chunk_size);
}

static void init_link(struct aggregate *lane, unsigned index, const struct lane_link *config, uint16_t *queue)
{
    struct link *link = &lane->links[index];

    link->stream.ops = &aggregate_link_ops;
    link->stream.id = config->stream;
    link->stream.burst = wire_burst_size(lane->chunk_size);
    link->lane = lane;
    if (index < lane->child_count)
        list_push(&lane->turns, &link->turn);
    link->path = config->path;
    link->host = config->host;
    link->index = index;
    link->queue = queue;
    counter_set(&link->confirmed, lane->stable);
}

struct instance *aggregate_init(void *memory, const struct lane_place *place)
{
    struct aggregate *lane = memory;
    struct pace_child *paced = (struct pace_child *)&lane->links[place->child_count + 1];
    uint16_t *queue = (uint16_t *)&paced[place->child_count];

    lane->instance.engine = &aggregate_engine;
    lane->first_lane = place->lane == 0;
    lane->instance.pace = lane->first_lane ? &lane->pace : NULL;
    lane->pace.children = paced;
    lane->pace.child_count = place->child_count;
    lane->chunk_size = place->chunk_size;
    lane->child_count = place->child_count;
    lane->size = place->size;
    lane->lengths_at = lengths_at(place->child_count);
    lane->buffers_at = buffers_at(place->child_count);
    lane->buffer_stride = whole_lines(place->chunk_size);
    lane->stable = lane->room = lane->credit = lane->confirmed = lane->wanted = place->start;
    lane->disputed = NEVER;
    list_init(&lane->turns);
    for (unsigned i = 0; i <= place->child_count; i++, queue += LIMIT_WINDOW_MAX)
        init_link(lane, i, i < place->child_count ? &place->children[i] : &place->parent, queue);
    lane->link_of_rank = memcpy(queue, place->child_of, place->size * sizeof *queue);
    for (unsigned rank = 0; rank < place->size; rank++)
        lane->links[place->child_of[rank]].ranks++;
    return &lane->instance;
}

const struct dispute *aggregate_dispute(const struct instance *instance)
{
    return &container_of(instance, const struct aggregate, instance)->dispute;
}
