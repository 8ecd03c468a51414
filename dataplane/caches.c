#include "dataplane/port/tag.h"
#include "dataplane/state.h"

#define CACHE_LIFE (100 * MILLISECOND)

void caches_renew(struct worker *worker)
{
    struct caches *caches = &worker->caches;
    uint64_t changes =
        atomic_load_explicit(&worker->dataplane->bridge.fdb.changes.value, memory_order_acquire);

    if (worker->now < caches->expiry && changes == caches->fdb_changes)
        return;
    memset(caches->sources, 0xFF, sizeof caches->sources);
    if (caches->has_shortcuts)
        memset(caches->shortcuts, 0, sizeof caches->shortcuts);
    caches->has_shortcuts = false;
    caches->expiry = worker->now + CACHE_LIFE;
    caches->fdb_changes = changes;
}

bool caches_note_source(struct queue *queue, struct worker *worker, uint64_t source, uint64_t station)
{
    const struct bridge *bridge = &worker->dataplane->bridge;
    unsigned port = bridge_logical_port(bridge, queue->port->index, source);

    if (!queue->port->bridges)
        return true;
    if (source == 0 || mac_is_group(source) || source == mac_of_switch(bridge->config->ip))
        return false;
    if (!fdb_refresh(&bridge->fdb, station, port, worker->now)) {
        struct sighting sighting = {station, port, 0};

        /* If the ring is full, a later frame tries again. */
        rte_ring_sp_enqueue_elem(worker->sightings, &sighting, sizeof sighting);
        worker->bells_due |= BELL_CONTROL;
    }
    return true;
}

/* Frames with this header can skip all the checks from now on, unless their fate depends on more than it. */
void caches_add_shortcut(const struct queue *queue, struct worker *worker, const struct rte_mbuf *frame,
                         const struct queue *out)
{
    const uint8_t *data = frame_data(frame);
    bool tagged = frame_vlan(frame) != queue->rules.vlan;
    uint8_t header[ETH_SIZE + VLAN_SIZE];

    if (tagged != (frame_vlan(frame) != out->rules.vlan) || mac_is_switch(load_mac(data)) ||
        load16(data + ETH_TYPE) == TYPE_ARP || load16(data + ETH_TYPE) == TYPE_VLAN)
        return;
    memcpy(header + VLAN_SIZE, data, ETH_SIZE);

    struct shortcut shortcut =
        shortcut_key(tagged ? tag_insert(header + VLAN_SIZE, frame->vlan_tci) : data, queue->port->index);
    shortcut.longest = (uint16_t)(RTE_MIN(queue->port->mtu, out->port->mtu) + ETH_SIZE + tagged * VLAN_SIZE);
    shortcut.out = (uint8_t)out->port->index;
    *shortcut_place(&worker->caches, &shortcut) = shortcut;
    worker->caches.has_shortcuts = true;
}

/* Bridges the frames at the start that have a shortcut, and returns their number. */
unsigned caches_take_shortcuts(const struct queue *queue, struct worker *worker, struct rte_mbuf **frames,
                               unsigned count)
{
    const struct intercept_rules *intercept = worker->rules->intercept;
    unsigned arrival = queue->port->index, taken = 0, pushed = 0, out = 0;
    uint64_t pair = 0;
    struct traffic run = {0}; /* of that pair, and not counted yet */

    for (; taken < count; taken++) {
        const struct rte_mbuf *frame = frames[taken];
        struct shortcut key = shortcut_key(frame_data(frame), arrival);
        const struct shortcut *known = shortcut_place(&worker->caches, &key);

        if (known->start != key.start || known->rest != key.rest || known->arrival != arrival ||
            frame->pkt_len > known->longest || frame->pkt_len < ETH_SIZE + VLAN_SIZE ||
            frame->ol_flags & FRAME_OFFLOADED || (unlikely(intercept) && intercept_match(intercept, frame)))
            break;
        if (known->out != out && pushed < taken) {
            queue_push_all(&worker->queues[out], frames + pushed, taken - pushed);
            pushed = taken;
        }
        out = known->out;

        uint64_t next = matrix_key_of(frame);
        if (next != pair) {
            matrix_add(worker->matrix, pair, arrival, run);
            pair = next;
            run = (struct traffic){0};
        }
        run.packets++;
        run.bytes += frame->pkt_len;
    }
    matrix_add(worker->matrix, pair, arrival, run);
    if (pushed < taken)
        queue_push_all(&worker->queues[out], frames + pushed, taken - pushed);
    return taken;
}
