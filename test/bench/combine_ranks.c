#include "test/bench/combine_ranks.h"

#include "proto/combine/combiner.h"

#include <err.h>
#include <stdlib.h>

#define PATIENCE (20 * SECOND)

enum {
    STREAM = 1,
    CHUNK_BYTES = 1440
};

static struct {
    struct rig_host hosts[RIG_HOSTS];
    struct combiner combiners[RIG_HOSTS];
    struct failure trouble;
    struct instance *instance;
    struct list cells;
    unsigned granted;
    void (*take)(const struct item *record);
} bench;

static void send_burst(struct outlet *outlet, const struct peer *to, const struct outgoing *burst,
                       unsigned count)
{
    (void)to;
    for (unsigned i = 0; i < count; i++)
        rig_send(rig_frame(container_of(outlet, struct rig_host, outlet), &burst[i]), &burst[i]);
}

/* A pool without a limit. */
static void grant(struct dataplane *dataplane, unsigned wanted)
{
    struct mail mail = {.kind = MAIL_GRANT, .subject = bench.instance, .c = wanted};

    for (; bench.granted < wanted; bench.granted++, mail.a++) {
        struct cell *cell = rig_need(aligned_alloc(_Alignof(struct cell), combine_cell_size()));

        list_push(&bench.cells, &cell->account);
        cell->next = mail.cells;
        mail.cells = cell;
    }
    mail.b = bench.granted;
    dataplane_post(dataplane, 0, &mail);
}

static void take_mail(void *dataplane, const struct mail *mail)
{
    if (mail->kind == MAIL_REPORT)
        grant(dataplane, mail->b);
}

static void read_arrivals(struct combiner *combiner)
{
    uint64_t values[ITEM_NUMBERS];
    struct item record = {.values = values};

    while (combiner_next(combiner, &record))
        bench.take(&record);
    combiner_release(combiner);
}

/* One exchange. Returns the nanoseconds of the worker's turn. */
static uint64_t exchange(struct dataplane *dataplane, uint64_t deadline)
{
    uint64_t now = dataplane_now();
    uint8_t joined[WIRE_HEADER_SIZE + CHUNK_BYTES];
    unsigned index;

    for (unsigned i = 0; i < RIG_HOSTS; i++) {
        while (path_send(&bench.hosts[i].path, now))
            continue;
    }
    uint64_t spent = rig_step(dataplane);
    rig_service(dataplane, take_mail);
    for (struct rte_mbuf *frame; (frame = rig_receive(&index)); rte_pktmbuf_free(frame)) {
        uint16_t length = frame->pkt_len - ENVELOPE_SIZE;
        struct incoming datagram = {.data = rte_pktmbuf_read(frame, ENVELOPE_SIZE, length, joined),
                                    .length = length};

        path_receive(&bench.hosts[index].path, &datagram, 1, now);
    }
    if (bench.trouble.fault || now > deadline)
        errx(EXIT_FAILURE, "a rank %s", bench.trouble.fault ? bench.trouble.text : "waited in vain");
    return spent;
}

struct junction *combine_ranks_start(struct dataplane *dataplane, void (*take)(const struct item *record))
{
    static const struct seal seal = {.stream = STREAM, .layout = {.chunk_size = CHUNK_BYTES, .lanes = 1}};
    const struct recipe recipe = {.receivers = 1, .field_count = 1, .fields = {FIELD_SUM}};
    struct lane_link children[RIG_HOSTS];
    uint16_t child_of[RIG_HOSTS];
    struct lane_place place = {.chunk_size = CHUNK_BYTES,
                               .children = children,
                               .child_count = RIG_HOSTS,
                               .size = RIG_HOSTS,
                               .child_of = child_of};

    bench.take = take;
    list_init(&bench.cells);
    for (unsigned i = 0; i < RIG_HOSTS; i++) {
        bench.hosts[i].outlet.send = send_burst;
        rig_attach(dataplane, &bench.hosts[i], i);
        children[i] = (struct lane_link){&bench.hosts[i].switch_side.path, STREAM, true};
        child_of[i] = i;
        bench.combiners[i] = (struct combiner){.recipe = recipe,
                                               .arrived = read_arrivals,
                                               .rank = i,
                                               .size = RIG_HOSTS,
                                               .trouble = &bench.trouble};
        combiner_start(&bench.combiners[i], &seal, (struct path *[]){&bench.hosts[i].path});
    }
    bench.instance = combine_init(rig_need(calloc(1, combine_size(&place, &recipe))), &place, &recipe, 1);
    dataplane_post(dataplane, 0, &(struct mail){.kind = MAIL_OPEN, .subject = bench.instance});
    grant(dataplane, bench.instance->appetite.least);
    rig_step(dataplane);
    return container_of(bench.instance, struct junction, instance);
}

static bool is_idle(void)
{
    const struct junction *junction = container_of(bench.instance, struct junction, instance);

    for (unsigned i = 0; i < RIG_HOSTS; i++) {
        if (junction->arms[i].duct.consumed < bench.combiners[i].lanes->duct.sealed)
            return false;
    }
    return true;
}

uint64_t combine_ranks_send(struct dataplane *dataplane, const struct item *records, unsigned count)
{
    uint64_t spent = 0, deadline = dataplane_now() + PATIENCE;

    for (unsigned i = 0; i < count; i++) {
        struct combiner *combiner = &bench.combiners[(uint64_t)i * RIG_HOSTS / count];

        while (!combiner_put(combiner, records[i].key, records[i].key_size, records[i].values, 0))
            spent += exchange(dataplane, deadline);
    }
    while (!is_idle())
        spent += exchange(dataplane, deadline);
    return spent;
}

uint64_t combine_ranks_finish(struct dataplane *dataplane)
{
    for (unsigned i = 0; i < RIG_HOSTS; i++)
        combiner_finish(&bench.combiners[i]);
    for (uint64_t deadline = dataplane_now() + PATIENCE; !bench.combiners->complete;)
        exchange(dataplane, deadline);
    uint64_t merged = bench.combiners->records_merged;
    rig_stop(dataplane);
    for (unsigned i = 0; i < RIG_HOSTS; i++)
        combiner_free(&bench.combiners[i]);
    list_each (struct cell, cell, &bench.cells, account)
        free(cell);
    free(bench.instance);
    return merged;
}
