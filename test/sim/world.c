#include "test/sim/world.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct event {
    uint64_t at, serial;
    struct node *node;
    void (*action)(struct node *node, void *data);
    void *data;
};

static void *checked(void *memory)
{
    if (!memory)
        abort();
    return memory;
}

void *allocate(size_t size)
{
    return checked(calloc(1, size ? size : 1));
}

uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 32) * UINT64_C(0xD6E8FEB86659FD93);
    value = (value ^ value >> 32) * UINT64_C(0xD6E8FEB86659FD93);
    return value ^ value >> 32;
}

uint64_t world_random(struct world *world)
{
    return mix(world->random += UINT64_C(0x9E3779B97F4A7C15));
}

uint64_t world_between(struct world *world, uint64_t low, uint64_t high)
{
    return low + world_random(world) % (high - low + 1);
}

uint64_t world_scale(struct world *world, uint64_t low, uint64_t high)
{
    unsigned bits = 64 - __builtin_clzll((high - low) | 1);

    return low + world_between(world, 0, (high - low) >> world_between(world, 0, bits - 1));
}

bool world_chance(struct world *world, double probability)
{
    return probability > 0 && (double)(world_random(world) >> 11) * 0x1p-53 < probability;
}

void world_require(const struct world *world, bool condition, const char *format, ...)
{
    va_list arguments;

    if (condition)
        return;
    fprintf(stderr, "FAILED at %.6f s: ", (double)world->now / SECOND);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fprintf(stderr, "\nto see it again: trib-sim %s --seed %" PRIu64 " --verbose%s\n", world->scenario,
            world->seed, world->secrecy ? " --encrypted" : "");
    _Exit(1);
}

void world_trace(const struct world *world, const char *format, ...)
{
    va_list arguments;

    if (!world->verbose)
        return;
    fprintf(stderr, "%11.6f ", (double)world->now / SECOND);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
}

void world_init(struct world *world, const char *scenario, uint64_t seed)
{
    *world = (struct world){.seed = seed, .random = mix(seed + 1), .scenario = scenario};
}

void world_destroy(struct world *world)
{
    for (size_t i = 0; i < world->event_count; i++)
        free(world->events[i].data);
    free(world->events);
    free((void *)world->nodes);
}

void world_add(struct world *world, struct node *node, const struct node_ops *ops)
{
    *node = (struct node){.outlet = {network_send},
                          .ops = ops,
                          .world = world,
                          .ip = WORLD_FIRST_IP + world->node_count,
                          .mtu = LIMIT_MTU_MAX,
                          .run_at = NEVER};
    world->nodes = (struct node **)checked(
        realloc((void *)world->nodes, (world->node_count + 1) * sizeof(struct node *)));
    world->nodes[world->node_count++] = node;
}

static bool before(const struct event *a, const struct event *b)
{
    return a->at != b->at ? a->at < b->at : a->serial < b->serial;
}

static void push(struct world *world, struct event event)
{
    size_t place = world->event_count++;

    if (place == world->event_room) {
        world->event_room = 2 * place + 256;
        world->events = checked(realloc(world->events, world->event_room * sizeof event));
    }
    for (; place && before(&event, &world->events[(place - 1) / 2]); place = (place - 1) / 2)
        world->events[place] = world->events[(place - 1) / 2];
    world->events[place] = event;
}

static struct event pop(struct world *world)
{
    struct event *heap = world->events, first = heap[0], last = heap[--world->event_count];
    size_t place = 0;

    for (size_t child = 1; child < world->event_count; place = child, child = 2 * child + 1) {
        child += child + 1 < world->event_count && before(&heap[child + 1], &heap[child]);
        if (!before(&heap[child], &last))
            break;
        heap[place] = heap[child];
    }
    heap[place] = last;
    heap[world->event_count].data = NULL;
    return first;
}

void world_schedule(struct world *world, uint64_t at, struct node *node,
                    void (*action)(struct node *node, void *data), void *data)
{
    push(world, (struct event){max_u64(at, world->now), world->event_serial++, node, action, data});
}

static void run_if_due(struct node *node, void *data)
{
    (void)data;
    if (node->run_at <= node->world->now) {
        node->run_at = NEVER;
        world_poke(node);
    }
}

void world_poke(struct node *node)
{
    uint64_t next = node->alive ? max_u64(node->ops->run(node), node->world->now + MICROSECOND) : NEVER;

    if (next < node->run_at) {
        node->run_at = next;
        world_schedule(node->world, next, node, run_if_due, NULL);
    }
}

bool world_run(struct world *world, uint64_t duration, bool (*done)(void *subject), void *subject)
{
    uint64_t end = world->now + duration;

    while (!done || !done(subject)) {
        if (!world->event_count || world->events[0].at > end) {
            world->now = end;
            return false;
        }
        struct event event = pop(world);
        world->now = event.at;
        if (event.node->stopped_until > event.at) {
            event.at = event.node->stopped_until;
            push(world, event);
        } else {
            event.action(event.node, event.data);
            free(event.data);
        }
    }
    return true;
}
