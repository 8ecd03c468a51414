/* A combine's life on one switch. Links greet from the leaves up and credit comes from the root down, so no
 * record moves before the whole tree stands. Ends go up and then down, each behind its table and the tallies.
 * Last, the receivers' word goes up that they have everything. */
#include "dataplane/engine/combine/junction.h"

static struct junction *junction_of(struct instance *instance)
{
    return container_of(instance, struct junction, instance);
}

static struct arm *arm_of(struct stream *stream)
{
    return container_of(stream, struct arm, duct.stream);
}

void junction_blame(struct arm *arm)
{
    struct junction *junction = arm->junction;

    counter_add(&arm->path->config.drops[WIRE_DROP_PAYLOAD], 1);
    if (junction->faulted)
        return;
    junction->faulted = true;
    junction->culprit = arm - junction->arms;
    instance_fault(&junction->instance);
}

/* A chunk whose turn it is is read where it arrived. */
static void receive(struct stream *stream, uint16_t first, uint16_t code, const struct incoming *run,
                    unsigned count)
{
    struct arm *arm = arm_of(stream);
    struct duct *duct = &arm->duct;

    for (unsigned i = 0; i < count && !arm->junction->faulted; i++) {
        const uint8_t *chunk = run[i].data + WIRE_HEADER_SIZE;
        size_t length = run[i].length - WIRE_HEADER_SIZE;
        uint64_t offset;

        if (!duct_expects(duct, first + i, code, length, &offset)) {
            junction_blame(arm);
            return;
        }
        arm->junction->bytes_in += length;
        if (offset == duct->consumed && junction_read(arm, chunk, length))
            duct_consume(duct);
        else
            duct_keep(duct, offset, chunk, length);
    }
}

static void heard(struct stream *stream)
{
    struct arm *arm = arm_of(stream);
    struct junction *junction = arm->junction;

    if (!duct_heard(&arm->duct))
        junction_blame(arm);
    junction->children_heard += !arm->heard && arm != junction->parent;
    arm->heard = true;
    instance_wake(&junction->instance);
}

const struct stream_ops junction_ops = {
    .backlog = duct_backlog, .take = duct_take, .retake = duct_retake, .receive = receive, .heard = heard};

/* Links take turns, a chunk each. */
static void read_kept(struct junction *junction)
{
    unsigned first = junction->first_turn;

    for (bool more = true; more;) {
        more = false;
        for (unsigned i = 0; i < junction->arm_count && !junction->faulted; i++) {
            struct arm *arm = &junction->arms[(first + i) % junction->arm_count];
            const struct sheet *sheet = arm->duct.in[arm->duct.consumed % DUCT_WINDOW_MAX];

            if (sheet && junction_read(arm, sheet->bytes, sheet->length)) {
                duct_consume(&arm->duct);
                junction->first_turn = arm - junction->arms + 1;
                more = true;
            }
        }
    }
}

/* For a way that gets no more records. */
static void end_way(struct junction *junction, struct way *way)
{
    while (records_pages(&way->records)) {
        struct page *page = junction_shed(junction, way, true);

        if (!page)
            return;
        instance_put_cell(&junction->instance, &page->cell);
    }
    for (; way->tallied < junction->recipe.receivers; way->tallied++) {
        const struct receiver *receiver = &junction->receivers[way->tallied];

        if (receiver->way == way &&
            !duct_put_tally(&receiver->arm->duct, way->tallied, receiver->sent, receiver->merged))
            return;
    }
    way->ended = true;
    for (struct arm *arm = junction->arms; arm < junction->arms + junction->arm_count; arm++) {
        bool up = arm == junction->parent;

        if (way == &junction->ways[up ? WAY_UP : WAY_DOWN] && (up || arm->receivers) && !arm->end_sent) {
            arm->end_sent = duct_put_last(&arm->duct, ITEM_END);
            way->ended &= arm->end_sent;
        }
    }
}

static void wind_up(struct junction *junction)
{
    struct way *up = &junction->ways[WAY_UP], *down = &junction->ways[WAY_DOWN];
    struct arm *parent = junction->parent;

    if (junction->children_ended < junction->child_count || junction->faulted)
        return;
    if (!up->ended)
        end_way(junction, up);
    if (!down->ended && up->ended && (!parent || parent->end_read))
        end_way(junction, down);
    if (!down->ended || junction->children_undone || junction->done_sent)
        return;
    junction->done_sent = !parent || duct_put_last(&parent->duct, ITEM_DONE);
    if (!parent)
        instance_complete(&junction->instance);
}

/* Credit follows what the peer has ready, so a quiet link ties up no memory. */
static void grant(struct arm *arm)
{
    struct duct *duct = &arm->duct;

    duct_tell(duct, min_u64(duct->wanted + SHEETS_LEAST, duct->consumed + arm->in_allowed));
}

static void grant_all(struct junction *junction)
{
    struct arm *parent = junction->parent;

    if (junction->children_heard < junction->child_count || !junction->arms->in_allowed)
        return;
    if (parent)
        grant(parent);
    if (parent && !parent->duct.stream.peer_credit)
        return;
    counter_set(&junction->shown.begun, true);
    for (unsigned i = 0; i < junction->child_count; i++)
        grant(&junction->arms[i]);
}

static void publish(struct junction *junction)
{
    uint64_t bytes_out = 0, progress = 0;

    for (struct arm *arm = junction->arms; arm < junction->arms + junction->arm_count; arm++) {
        const struct duct *duct = &arm->duct;
        bool sending =
            !arm->end_read && (arm == junction->parent ? arm->end_sent : junction->children_ended > 0);

        counter_set(&arm->late, sending || duct->sealed > duct->stream.peer_credit);
        bytes_out += arm == junction->parent ? 0 : duct->bytes_sealed;
        progress += duct->freed;
    }
    junction->instance.progress = progress;
    counter_set(&junction->shown.records_in, junction->records_in);
    counter_set(&junction->shown.records_out, junction->records_out);
    counter_set(&junction->shown.records_merged, junction->records_merged);
    counter_set(&junction->shown.bytes_in, junction->bytes_in);
    counter_set(&junction->shown.bytes_merged, junction->bytes_merged);
    counter_set(&junction->shown.bytes_out, bytes_out);
    counter_set(&junction->shown.bytes_up, junction->parent ? junction->parent->duct.bytes_sealed : 0);
}

/* The budget may widen a window that has stopped the work, and the work changes what it needs. */
static void settle(struct instance *instance)
{
    struct junction *junction = junction_of(instance);
    uint64_t moved;

    do {
        moved = junction->records_in + junction->records_out;
        junction_budget(junction);
        read_kept(junction);
        wind_up(junction);
    } while (moved != junction->records_in + junction->records_out);
    grant_all(junction);
    publish(junction);
}

static void open_junction(struct instance *instance)
{
    struct junction *junction = junction_of(instance);

    for (struct arm *arm = junction->arms; arm < junction->arms + junction->arm_count; arm++)
        stream_open(&arm->duct.stream, arm->path, 0);
}

static void close_junction(struct instance *instance)
{
    struct junction *junction = junction_of(instance);

    for (unsigned i = 0; i < junction->arm_count; i++)
        stream_close(&junction->arms[i].duct.stream);
}

static void describe(const struct instance *instance, struct engine_status *status)
{
    const struct junction *junction = container_of(instance, const struct junction, instance);

    status->begun |= counter_get(&junction->shown.begun);
    status->records_in += counter_get(&junction->shown.records_in);
    status->records_out += counter_get(&junction->shown.records_out);
    status->records_merged += counter_get(&junction->shown.records_merged);
    status->bytes_in += counter_get(&junction->shown.bytes_in);
    status->bytes_out += counter_get(&junction->shown.bytes_out);
    status->bytes_up += counter_get(&junction->shown.bytes_up);
    status->bytes_saved += counter_get(&junction->shown.bytes_merged);
    for (unsigned i = 0; i < junction->arm_count; i++)
        status_add_stream(status, &junction->arms[i].duct.stream);
    status->parent_late |= junction->parent && counter_get(&junction->parent->late);
    for (unsigned i = 0; i < junction->child_count; i++) {
        if (counter_get(&junction->arms[i].late))
            bit_set(status->late, i);
    }
}

const struct engine combine_engine = {
    .open = open_junction, .settle = settle, .close = close_junction, .describe = describe};
