/* A worker lcore: its rings, and the loop that polls its queues and runs its host. */
#include "dataplane/state.h"

#include <rte_pause.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAIL_BURST = 16
};

static void send_burst(struct outlet *outlet, const struct peer *to, const struct outgoing *burst,
                       unsigned count)
{
    forward_burst(container_of(outlet, struct worker, outlet), to, burst, count);
}

static bool post_mail(void *context, const struct mail *mail)
{
    struct worker *worker = context;

    worker->bells_due |= BELL_CONTROL;
    return rte_ring_sp_enqueue_bulk_elem(worker->mail_out, mail, sizeof *mail, 1, NULL) == 1;
}

static unsigned relay(struct queue_set *set, const struct port *port, struct rte_mbuf **frames,
                      unsigned count)
{
    struct worker *worker = container_of(set, struct worker, set);
    unsigned passed = 0;

    while (passed < count &&
           worker_pass(worker, port->home, (struct parcel){frames[passed], port->index, PARCEL_TRANSMIT}))
        passed++;
    return passed;
}

static struct rte_ring *create_ring(const struct worker *worker, const char *role, unsigned number,
                                    size_t element_size, unsigned count)
{
    int node = worker->dataplane->config.worker_nodes[worker->index];
    unsigned flags = RING_F_SP_ENQ | RING_F_SC_DEQ;
    char name[RTE_RING_NAMESIZE];

    snprintf(name, sizeof name, "w%u_%s%u", worker->index, role, number);

    struct rte_ring *near = rte_ring_create_elem(name, (unsigned)element_size, count, node, flags);
    return near ? near : rte_ring_create_elem(name, (unsigned)element_size, count, SOCKET_ID_ANY, flags);
}

static bool create_rings(struct worker *worker)
{
    for (unsigned from = 0; from < worker->dataplane->config.workers; from++) {
        worker->parcels[from] = create_ring(worker, "parcels", from, sizeof(struct parcel), RING_PARCELS);
        if (!worker->parcels[from])
            return false;
    }
    worker->mail_in = create_ring(worker, "mail_in", 0, sizeof(struct mail), RING_MAIL);
    worker->mail_out = create_ring(worker, "mail_out", 0, sizeof(struct mail), RING_MAIL);
    worker->notices = create_ring(worker, "notices", 0, sizeof(struct notice), RING_NOTICES);
    worker->sightings = create_ring(worker, "sightings", 0, sizeof(struct sighting), RING_NOTICES);
    return worker->mail_in && worker->mail_out && worker->notices && worker->sightings;
}

static void attach_queues(struct worker *worker)
{
    const struct rules *rules = worker->rules;

    worker->generation = rules->generation;
    worker->matrix = rules->matrices ? &rules->matrices[worker->index] : NULL;
    memcpy((void *)worker->set.mirrors, (const void *)rules->mirrors, sizeof rules->mirrors);
    worker->caches.expiry = 0;
    worker->polled_count = 0;
    for (unsigned i = 0; i < DATAPLANE_PORTS; i++) {
        queue_attach(&worker->queues[i], rules->ports[i], &rules->of[i]);
        if (worker->queues[i].index != QUEUE_NONE)
            worker->polled[worker->polled_count++] = &worker->queues[i];
    }
    idle_prepare(worker);
}

struct worker *worker_create(struct dataplane *dataplane, unsigned index)
{
    struct worker *worker = aligned_alloc(_Alignof(struct worker), sizeof *worker);

    if (!worker)
        return NULL;
    memset(worker, 0, sizeof *worker);
    worker->dataplane = dataplane;
    worker->index = index;
    worker->outlet.send = send_burst;
    worker->host = host_create(&(struct host_config){
        .max_connections = dataplane->config.max_connections,
        .outlet = &worker->outlet,
        .post = post_mail,
        .dropped = intake_host_dropped,
        .context = worker,
    });
    if (!doorbell_open(&worker->bell) || !worker->host || !create_rings(worker)) {
        worker_destroy(worker);
        return NULL;
    }
    worker->set.worker = index;
    worker->set.relay = relay;
    worker->set.ip = dataplane->config.ip;
    for (unsigned i = 0; i < DATAPLANE_PORTS; i++) {
        worker->queues[i].set = &worker->set;
        worker->queues[i].drops = worker->drops[i];
    }
    return worker;
}

void worker_destroy(struct worker *worker)
{
    struct parcel parcel;
    struct notice notice;

    for (unsigned from = 0; from < DATAPLANE_WORKERS; from++) {
        while (worker->parcels[from] &&
               rte_ring_sc_dequeue_elem(worker->parcels[from], &parcel, sizeof parcel) == 0)
            rte_pktmbuf_free(parcel.frame);
        rte_ring_free(worker->parcels[from]);
    }
    while (worker->notices && rte_ring_sc_dequeue_elem(worker->notices, &notice, sizeof notice) == 0)
        rte_pktmbuf_free(notice.frame);
    rte_ring_free(worker->notices);
    rte_ring_free(worker->sightings);
    rte_ring_free(worker->mail_in);
    rte_ring_free(worker->mail_out);
    if (worker->host)
        host_destroy(worker->host);
    if (worker->bell.fd >= 0)
        close(worker->bell.fd);
    free(worker);
}

void worker_read_mail(struct worker *worker)
{
    struct mail mail[MAIL_BURST];

    while (!rte_ring_empty(worker->mail_in)) {
        unsigned count =
            rte_ring_sc_dequeue_burst_elem(worker->mail_in, mail, sizeof *mail, MAIL_BURST, NULL);

        for (unsigned i = 0; i < count; i++)
            host_mail(worker->host, &mail[i], worker->now);
    }
}

static void send_for_control(struct worker *worker, struct rte_mbuf *message)
{
    const uint8_t *datagram = frame_data(message) + sizeof(struct peer);
    struct peer to;
    struct outgoing outgoing = {
        .payload = datagram + WIRE_HEADER_SIZE,
        .length = (uint16_t)(message->pkt_len - sizeof to - WIRE_HEADER_SIZE),
    };

    memcpy(&to, frame_data(message), sizeof to);
    memcpy(outgoing.header, datagram, WIRE_HEADER_SIZE);
    forward_burst(worker, &to, &outgoing, 1);
    share_release(&worker->set.share);
    rte_pktmbuf_free(message);
}

/* The port may have gone, or been replaced, since the frame was passed on. */
static void transmit_for_other(struct queue *queue, struct rte_mbuf *frame)
{
    if (likely(queue->port && frame->pkt_len <= queue->port->mtu + ETH_SIZE_MAX))
        queue_push(queue, frame);
    else
        queue_drop(queue, DROP_TX_FAILED, frame);
}

static unsigned read_parcels(struct worker *worker, struct rte_ring *ring)
{
    struct parcel parcels[QUEUE_BURST];
    unsigned count = rte_ring_sc_dequeue_burst_elem(ring, parcels, sizeof *parcels, QUEUE_BURST, NULL);

    for (const struct parcel *parcel = parcels; parcel < parcels + count; parcel++) {
        if (parcel->kind == PARCEL_RECEIVED)
            input_handed_over(worker, parcel->frame, parcel->port);
        else if (parcel->kind == PARCEL_TRANSMIT)
            transmit_for_other(&worker->queues[parcel->port], parcel->frame);
        else if (parcel->kind == PARCEL_MATCHED)
            intercept_handed_over(worker, parcel->frame, parcel->port);
        else
            send_for_control(worker, parcel->frame);
    }
    if (count)
        intake_deliver(worker);
    return count;
}

/* Returns whether anything arrived. */
static bool take_input(struct worker *worker)
{
    bool busy = !rte_ring_empty(worker->mail_in);

    if (busy)
        worker_read_mail(worker);
    for (unsigned i = 0; i < worker->polled_count; i++) {
        struct rte_mbuf *frames[QUEUE_BURST];
        unsigned count = queue_receive(worker->polled[i], frames);

        if (count) {
            input_frames(worker, worker->polled[i], frames, count);
            busy = true;
        }
    }
    for (unsigned from = 0; from < worker->dataplane->config.workers; from++)
        busy |= read_parcels(worker, worker->parcels[from]) > 0;
    return busy;
}

static void ring_bells(struct worker *worker)
{
    struct dataplane *dataplane = worker->dataplane;

    if (worker->bells_due & BELL_CONTROL)
        doorbell_ring(&dataplane->bell);
    if (dataplane->config.adaptive)
        for (unsigned due = worker->bells_due & (BELL_CONTROL - 1); due; due &= due - 1)
            doorbell_ring(&dataplane->workers[__builtin_ctz(due)]->bell);
    worker->bells_due = 0;
}

/* Returns the host's next deadline. */
static uint64_t give_output(struct worker *worker)
{
    uint64_t deadline = host_flush(worker->host, worker->now);

    if (unlikely(worker->rules->intercept))
        deadline = intercept_tend(worker, deadline);
    for (struct queue_set *set = &worker->set; set->unflushed; set->unflushed &= set->unflushed - 1)
        queue_flush(&worker->queues[__builtin_ctzll(set->unflushed)]);
    share_release(&worker->set.share);
    if (worker->bells_due)
        ring_bells(worker);
    return deadline;
}

/* Returns whether anything arrived. */
static bool work(struct worker *worker, uint64_t *deadline)
{
    worker->rules = atomic_load_explicit(&worker->dataplane->rules, memory_order_acquire);
    if (unlikely(worker->rules->generation != worker->generation))
        attach_queues(worker);

    uint64_t started = worker->set.now = worker->now = dataplane_now();
    /* No wait follows a turn with input, so the next turn's clock gives its end for nothing. */
    if (worker->busy_since)
        counter_add(&worker->busy_ns, started - worker->busy_since);
    worker->sent = false;

    bool busy = take_input(worker);
    if (busy) /* input can take long enough to distort the round trips that the host measures */
        worker->now = dataplane_now();
    *deadline = give_output(worker);
    worker->busy_since = busy ? started : 0;
    if (worker->sent && !busy)
        counter_add(&worker->busy_ns, dataplane_now() - started);
    return busy;
}

bool dataplane_step(struct dataplane *dataplane, unsigned worker)
{
    uint64_t deadline;
    return work(dataplane->workers[worker], &deadline);
}

int worker_run(void *argument)
{
    struct worker *worker = argument;
    const struct dataplane *dataplane = worker->dataplane;
    uint64_t idle_since = 0, deadline;

    rte_rcu_qsbr_thread_online(dataplane->readers, worker->index);
    while (!atomic_load_explicit(&dataplane->stopping, memory_order_relaxed)) {
        if (work(worker, &deadline))
            idle_since = worker->now;
        else if (dataplane->config.adaptive)
            idle_wait(worker, idle_since, deadline);
        else
            rte_pause();
        rte_rcu_qsbr_quiescent(dataplane->readers, worker->index);
    }
    work(worker, &deadline); /* for the control thread's last frames */
    rte_rcu_qsbr_thread_offline(dataplane->readers, worker->index);
    return 0;
}
