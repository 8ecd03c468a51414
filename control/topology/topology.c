#include "control/topology/topology.h"

#include "control/daemon/answers.h"
#include "control/daemon/loop.h"
#include "control/manager/connection/rollcall.h"
#include "control/topology/atlas.h"
#include "control/topology/inspect.h"

#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

/* An answer waits only briefly, so that a silent switch cannot hold up the control thread. The call stays
 * open, and whoever got an incomplete answer asks again. */
#define ANSWER_WAIT (20 * MILLISECOND)
#define CALL_LIFE (2 * SECOND)
#define FRESH (100 * MILLISECOND) /* bounds the work that any number of askers can cause */

struct topology {
    struct daemon *daemon;
    struct event *timer;
    struct rates rates;

    uint8_t own[REPORT_SIZE_MAX];
    size_t own_length;
    uint64_t own_until;

    struct atlas atlas; /* empty unless a call is open */
    uint64_t called_at;
    bool shown; /* somebody has had its complete answer */
};

static size_t write_report(void *context, uint8_t out[REPORT_SIZE_MAX])
{
    struct topology *topology = context;

    if (dataplane_now() >= topology->own_until) {
        topology->own_length = inspect_switch(topology->daemon, &topology->rates, topology->own);
        topology->own_until = dataplane_now() + FRESH;
    }
    memcpy(out, topology->own, topology->own_length);
    return topology->own_length;
}

static void take_report(void *context, const uint8_t *report, size_t length)
{
    struct topology *topology = context;

    if (topology->atlas.count)
        atlas_add(&topology->atlas, report, length);
}

static void forget_old_call(struct topology *topology)
{
    uint64_t now = dataplane_now();

    if (now >= topology->called_at + CALL_LIFE || (topology->shown && now >= topology->called_at + FRESH))
        atlas_clear(&topology->atlas);
}

static void on_second(evutil_socket_t fd, short what, void *context)
{
    struct topology *topology = context;

    (void)fd;
    (void)what;
    rates_sample(&topology->rates, topology->daemon->dataplane);
    forget_old_call(topology);
}

struct topology *topology_create(struct daemon *daemon, struct event_base *base)
{
    struct topology *topology = calloc(1, sizeof *topology);

    if (!topology)
        return NULL;
    topology->daemon = daemon;
    topology->timer = event_new(base, -1, EV_PERSIST, on_second, topology);
    if (!topology->timer || event_add(topology->timer, &(struct timeval){.tv_sec = 1}) != 0) {
        topology_destroy(topology);
        return NULL;
    }
    rates_sample(&topology->rates, daemon->dataplane);
    rollcall_set_handlers(daemon->manager, (struct rollcall_handlers){topology, write_report, take_report});
    return topology;
}

void topology_destroy(struct topology *topology)
{
    if (!topology)
        return;
    rollcall_set_handlers(topology->daemon->manager, (struct rollcall_handlers){0});
    if (topology->timer)
        event_free(topology->timer);
    atlas_clear(&topology->atlas);
    free(topology);
}

static bool has_waited_enough(void *context)
{
    const struct topology *topology = context;

    return atlas_is_complete(&topology->atlas) || dataplane_now() >= topology->called_at + ANSWER_WAIT;
}

json_t *show_topology(const struct request *request)
{
    struct daemon *daemon = request->daemon;
    struct topology *topology = daemon->topology;

    forget_old_call(topology);
    if (!topology->atlas.count) {
        uint8_t own[REPORT_SIZE_MAX];

        if (!atlas_add(&topology->atlas, own, write_report(topology, own)))
            return json_string("the switch is out of memory");
        topology->called_at = dataplane_now();
        topology->shown = false;
        if (!atlas_is_complete(&topology->atlas))
            rollcall_start(daemon->manager);
        loop_serve_until(daemon->loop, has_waited_enough, topology);
    }
    topology->shown = atlas_is_complete(&topology->atlas);
    return atlas_describe(&topology->atlas, daemon->conf->name);
}
