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

    if (link != &link->lane->parent && stream->peer_mark > link->lane->start + link->cursor)
        aggregate_blame(link); /* it confirms more results than it was sent */
    link->lane->newcomer |= !link->heard;
    link->heard = true;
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
        if (value_of(&lane->children[at]) < found) {
            found = value_of(&lane->children[at]);
            *holder = at;
        }
        at = at + 1 < lane->child_count ? at + 1 : 0;
    }
    return found;
}

static uint64_t end_of_state(const struct aggregate *lane, uint64_t offset, enum slot_state state)
{
    while (offset < lane->credit && lane->slots[offset % LIMIT_WINDOW_MAX] &&
           lane->slots[offset % LIMIT_WINDOW_MAX]->state >= state)
        offset++;
    return offset;
}

static void free_stable(struct aggregate *lane, uint64_t stable)
{
    for (; lane->stable < stable; lane->stable++) {
        struct slot **place = &lane->slots[lane->stable % LIMIT_WINDOW_MAX];

        instance_put_cell(&lane->instance, &(*place)->cell);
        *place = NULL;
    }
    lane->instance.progress = lane->stable;
}

/* Credit follows the child that has queued least, so a late rank ties up no memory. The minimum window
 * beyond that lets the next operation open without asking. */
static void extend_credit(struct aggregate *lane)
{
    uint64_t useful = lane->wanted + LIMIT_WINDOW_MIN;

    if (!is_root(lane))
        useful = min_u64(useful, lane->parent.stream.peer_credit);
    unsigned demand = min_u64(max_u64(useful, lane->stable) - lane->stable, LIMIT_WINDOW_MAX);
    unsigned allowed = instance_allowance(&lane->instance, demand);
    lane->credit = max_u64(lane->credit, lane->stable + min_u64(demand, allowed));
    instance_promise(&lane->instance, (unsigned)(lane->credit - lane->stable));
}

static void tell_children(struct aggregate *lane)
{
    for (unsigned i = 0; i < lane->child_count; i++) {
        struct link *child = &lane->children[i];
        struct stream *stream = &child->stream;

        if (!child->heard)
            continue;
        stream_tell(stream, lane->stable, lane->credit,
                    lane->credit > stream->told_credit &&
                        stream_starved(stream->told_credit, lane->start + counter_get(&child->contributed),
                                       stream->peer_credit));
        if (child->cursor < lane->down.end)
            stream_wake(stream);
    }
    lane->announced_end = lane->down.end;
    lane->newcomer = false;
}

static void tell_parent(struct aggregate *lane, uint64_t confirmed)
{
    struct stream *stream = &lane->parent.stream;
    uint64_t wanted = min_u64(max_u64(lane->wanted, confirmed), confirmed + UINT16_MAX);

    stream_tell(stream, confirmed, wanted,
                stream_starved(stream->peer_credit, lane->start + lane->up.end, wanted));
    counter_set(&lane->partials, lane->up.end);
    if (lane->parent.cursor < lane->up.end)
        stream_wake(stream);
}

static void settle(struct instance *instance)
{
    struct aggregate *lane = lane_of(instance);
    uint64_t old_stable = lane->stable, old_credit = lane->credit;

    lane->folded = end_of_state(lane, lane->folded, SLOT_PARTIAL);
    lane->answered = end_of_state(lane, lane->answered, SLOT_RESULT);
    /* Calls that disagree always meet in the first lane, which has the descriptors to say how. */
    if (lane->disputed == lane->folded && !lane->faulted) {
        lane->faulted = true;
        (lane->first_lane ? instance_fault : instance_doubt)(instance);
    }

    lane->confirmed = least(lane, mark_of, lane->confirmed, &lane->least_confirmed);
    lane->wanted = least(lane, credit_of, lane->wanted, &lane->least_wanted);
    uint64_t confirmed = min_u64(lane->confirmed, lane->answered);
    free_stable(lane, is_root(lane) ? confirmed : min_u64(confirmed, lane->parent.stream.peer_mark));
    extend_credit(lane);

    if (!is_root(lane))
        tell_parent(lane, confirmed);
    if (lane->newcomer || lane->stable != old_stable || lane->credit != old_credit ||
        lane->down.end != lane->announced_end)
        tell_children(lane);
}

static void open_lane(struct instance *instance)
{
    struct aggregate *lane = lane_of(instance);

    for (unsigned i = 0; i < lane->child_count; i++)
        stream_open(&lane->children[i].stream, lane->children[i].path, lane->start);
    if (!is_root(lane)) {
        stream_open(&lane->parent.stream, lane->parent.path, lane->start);
        stream_greet(&lane->parent.stream);
    }
}

static void close_lane(struct instance *instance)
{
    struct aggregate *lane = lane_of(instance);

    for (unsigned i = 0; i < lane->child_count; i++)
        stream_close(&lane->children[i].stream);
    stream_close(&lane->parent.stream);
}

static void describe(const struct instance *instance, struct engine_status *status)
{
    const struct aggregate *lane = container_of(instance, const struct aggregate, instance);
    uint64_t contributed = 0, confirmed = 0;

    status->operations += counter_get(&lane->operations);
    status->bytes_in += counter_get(&lane->bytes_in);
    status->bytes_out += counter_get(&lane->bytes_out);
    status->bytes_up += counter_get(&lane->bytes_up);
    status->parent_late |= counter_get(&lane->parent.contributed) < counter_get(&lane->partials);
    for (unsigned i = 0; i < lane->child_count; i++) {
        contributed = max_u64(contributed, counter_get(&lane->children[i].contributed));
        confirmed = max_u64(confirmed, counter_get(&lane->children[i].confirmed));
    }
    for (unsigned i = 0; i < lane->child_count; i++) {
        if (counter_get(&lane->children[i].contributed) < contributed ||
            counter_get(&lane->children[i].confirmed) < confirmed)
            bit_set(status->late, i);
    }
}

static const struct engine aggregate_engine = {open_lane, settle, close_lane, describe};

static size_t whole_lines(size_t bytes)
{
    return (bytes + LINE - 1) / LINE * LINE;
}

static size_t buffers_at(unsigned child_count)
{
    return whole_lines(offsetof(struct slot, arrived) + (child_count + 63) / 64 * sizeof(uint64_t));
}

size_t aggregate_size(unsigned child_count)
{
    return sizeof(struct aggregate) + child_count * sizeof(struct link);
}

size_t aggregate_cell_size(unsigned child_count, unsigned chunk_size)
{
    return buffers_at(child_count) + child_count * whole_lines(chunk_size);
}

static void init_link(struct aggregate *lane, struct link *link, const struct aggregate_link *config)
{
    bool parent = link == &lane->parent;

    link->stream.ops = parent ? &aggregate_parent_ops : &aggregate_child_ops;
    link->stream.id = config->stream;
    link->stream.burst = wire_burst_size(lane->chunk_size);
    link->lane = lane;
    link->path = config->path;
    link->index = parent ? lane->child_count : (unsigned)(link - lane->children);
    counter_set(&link->confirmed, lane->start);
}

struct instance *aggregate_init(void *memory, const struct aggregate_config *config)
{
    struct aggregate *lane = memory;

    lane->instance.engine = &aggregate_engine;
    lane->first_lane = config->first_lane;
    lane->chunk_size = config->chunk_size;
    lane->child_count = config->child_count;
    lane->buffers_at = buffers_at(config->child_count);
    lane->buffer_stride = whole_lines(config->chunk_size);
    lane->start = lane->stable = lane->answered = lane->folded = config->start;
    lane->credit = lane->confirmed = lane->wanted = config->start;
    lane->disputed = NEVER;
    init_link(lane, &lane->parent, &config->parent);
    for (unsigned i = 0; i < config->child_count; i++)
        init_link(lane, &lane->children[i], &config->children[i]);
    return &lane->instance;
}

const struct dispute *aggregate_dispute(const struct instance *instance)
{
    return &container_of(instance, const struct aggregate, instance)->dispute;
}
