#include "test/fuzz/tamper.h"

#include "proto/wire.h"
#include "test/fuzz/fuzz.h"

#include <stdlib.h>

enum {
    NODES_MAX = 8,
    DATAGRAM_MAX = LIMIT_MTU_MAX - WIRE_IP_UDP_SIZE,
};

enum action {
    ACTION_FLIP,
    ACTION_ADD,
    ACTION_SET_BYTE,
    ACTION_SET_TWO,
    ACTION_SET_ALL,
    ACTION_SHORTEN,
    ACTION_RESIZE,
    ACTION_COUNT,
};

struct edit {
    uint8_t node, arrival; /* which datagram */
    uint8_t action;
    uint8_t place, page; /* its byte `place`, or further on if `page` is large */
    uint8_t bytes[7];
};

static struct {
    const struct edit *edits;
    size_t count;
    const struct node_ops *ops[NODES_MAX];
    uint64_t arrivals[NODES_MAX];
} tamper;

static void apply(const struct edit *edit, struct incoming *datagram)
{
    static const uint8_t widths[ACTION_COUNT] = {
        [ACTION_SET_BYTE] = 1, [ACTION_SET_TWO] = 2, [ACTION_SET_ALL] = sizeof edit->bytes};
    unsigned action = edit->action % ACTION_COUNT;
    size_t place = edit->place + (edit->page > 200 ? (edit->page - 200U) << 8 : 0);
    uint8_t *data = (uint8_t *)datagram->data;

    if (action == ACTION_SHORTEN || action == ACTION_RESIZE) {
        size_t length = action == ACTION_RESIZE ? place % DATAGRAM_MAX
                                                : datagram->length - place % (datagram->length + 1U);

        datagram->data = fuzz_copy(data, datagram->length, length);
        datagram->length = (uint16_t)length;
        free(data);
    } else if (datagram->length) {
        place %= datagram->length;
        if (action == ACTION_FLIP)
            data[place] ^= 1U << edit->bytes[0] % 8;
        else if (action == ACTION_ADD)
            data[place] += edit->bytes[0] % 8 - 4;
        else
            memcpy(data + place, edit->bytes, min_u64(widths[action], datagram->length - place));
    }
}

static void receive(struct node *node, const struct packet *packet)
{
    unsigned index = node->ip - WORLD_FIRST_IP;
    size_t size = sizeof *packet + packet->count * sizeof *packet->datagrams;
    struct packet *copy = fuzz_copy(packet, size, size);

    for (struct incoming *datagram = copy->datagrams; datagram < copy->datagrams + copy->count; datagram++) {
        datagram->data = fuzz_copy(datagram->data, datagram->length, datagram->length);
        for (const struct edit *edit = tamper.edits; edit < tamper.edits + tamper.count; edit++) {
            if (edit->node % node->world->node_count == index &&
                edit->arrival % 128 == tamper.arrivals[index])
                apply(edit, datagram);
        }
        tamper.arrivals[index]++;
    }
    tamper.ops[index]->receive(node, copy);
    for (unsigned i = 0; i < copy->count; i++)
        free((void *)copy->datagrams[i].data);
    free(copy);
}

static uint64_t run(struct node *node)
{
    return tamper.ops[node->ip - WORLD_FIRST_IP]->run(node);
}

void tamper_begin(struct world *world, const uint8_t *data, size_t size)
{
    static const struct node_ops ops = {receive, run};

    fuzz_require(world->node_count <= NODES_MAX, "the world is small");
    tamper.edits = (const struct edit *)data;
    tamper.count = size / sizeof *tamper.edits;
    for (unsigned i = 0; i < world->node_count; i++) {
        tamper.ops[i] = world->nodes[i]->ops;
        tamper.arrivals[i] = 0;
        world->nodes[i]->ops = &ops;
    }
}
