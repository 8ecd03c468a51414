#include "control/daemon/capture.h"

#include "control/common/capture.h"
#include "control/common/channel.h"
#include "control/daemon/answers.h"
#include "control/daemon/loop.h"
#include "dataplane/mirror/mirror.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <pcap/bpf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    CAPTURES = 4,
    CAPTURE_BYTES = 16 << 20,
};

struct capture {
    struct capture *next;
    struct daemon *daemon;
    struct mirror *mirror;
    struct event *event;
    int fd;
};

static void end(struct capture *capture, bool as_planned)
{
    struct capture **link = &capture->daemon->captures;

    while (*link != capture)
        link = &(*link)->next;
    *link = capture->next;
    if (capture->event)
        event_free(capture->event);
    dataplane_mirror_close(capture->daemon->dataplane, capture->mirror);
    if (as_planned)
        send(capture->fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (capture->fd >= 0)
        close(capture->fd);
    free(capture);
}

static void on_over(evutil_socket_t fd, short what, void *capture)
{
    (void)fd;
    (void)what;
    end(capture, true);
}

void captures_end(struct daemon *daemon)
{
    for (struct capture *capture = daemon->captures, *next; capture; capture = next) {
        next = capture->next;
        end(capture, false);
    }
}

static bool is_listed(const json_t *names, const char *name)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        if (strcmp(json_string_value(json_array_get(names, i)), name) == 0)
            return true;
    return false;
}

static bool check_port(struct dataplane *dataplane, const char *name, struct phrase *why)
{
    struct suggestion suggestion = {.written = name};
    struct port_status port;
    char names[DATAPLANE_PORTS][PORT_NAME_MAX + 1];

    for (unsigned i = 0; dataplane_port_status(dataplane, i, &port); i++) {
        if (strcmp(port.name, name) == 0)
            return true;
        snprintf(names[i], sizeof names[i], "%s", port.name);
        suggestion_offer(&suggestion, names[i]);
    }
    *why = phrase_of("the switch has no port \"%s\"; %s", name, suggestion_text(&suggestion).text);
    return false;
}

/* Returns their rows, or NULL. */
static json_t *choose_ports(const struct request *request, struct mirror_config *config, struct phrase *why)
{
    struct dataplane *dataplane = request->daemon->dataplane;
    const json_t *names = json_object_get(request->arguments, "port");
    struct port_status port;

    for (size_t i = 0; i < json_array_size(names); i++)
        if (!check_port(dataplane, json_string_value(json_array_get(names, i)), why))
            return NULL;

    json_t *rows = json_array();
    for (unsigned i = 0; dataplane_port_status(dataplane, i, &port); i++) {
        if (json_array_size(names) && !is_listed(names, port.name))
            continue;
        config->ports |= UINT64_C(1) << port.number;
        json_array_append_new(rows, json_pack("{si ss ss ss}", "number", (int)port.number, "port", port.name,
                                              "kind", port.kind, "switch", request->daemon->conf->name));
    }
    return rows;
}

static bool choose_directions(const json_t *arguments, struct mirror_config *config, struct phrase *why)
{
    const char *direction = argument_text(arguments, "direction");
    bool both = !direction || strcmp(direction, "both") == 0;

    config->directions[MIRROR_IN] = both || strcmp(direction, "in") == 0;
    config->directions[MIRROR_OUT] = both || strcmp(direction, "out") == 0;
    if (config->directions[MIRROR_IN] || config->directions[MIRROR_OUT])
        return true;
    *why = phrase_of("--direction \"%s\": give in, out or both", direction);
    return false;
}

static bool has_place(const struct daemon *daemon, struct phrase *why)
{
    unsigned count = 0;

    for (const struct capture *each = daemon->captures; each; each = each->next)
        count++;
    if (count == CAPTURES)
        *why = phrase_of("%d captures are running, which is the limit; end one", CAPTURES);
    return count < CAPTURES;
}

static bool hand_over(struct capture *capture, const struct request *request)
{
    const struct mirror_memory *memory = mirror_memory(capture->mirror);
    struct capture_offer offer = {CAPTURE_LAYOUT, memory->rings, memory->capacity};
    struct timeval duration = {.tv_sec = argument_number(request->arguments, "duration", 0)};

    capture->fd = fcntl(request->descriptor, F_DUPFD_CLOEXEC, 0);
    if (capture->fd < 0 || evutil_make_socket_nonblocking(capture->fd) != 0 ||
        channel_write(capture->fd, &offer, sizeof offer, mirror_descriptor(capture->mirror)) < 0)
        return false;
    capture->event = event_new(loop_base(capture->daemon->loop), capture->fd, EV_READ, on_over, capture);
    return capture->event && event_add(capture->event, duration.tv_sec ? &duration : NULL) == 0;
}

static bool start(const struct request *request, const struct mirror_config *config, struct phrase *why)
{
    struct daemon *daemon = request->daemon;
    struct dataplane_error error = {.text = "out of memory"};
    struct capture *capture = calloc(1, sizeof *capture);
    struct mirror *mirror = capture ? dataplane_mirror_open(daemon->dataplane, config, &error) : NULL;

    if (!mirror) {
        *why = phrase_of("%s", error.text);
        free(capture);
        return false;
    }
    *capture = (struct capture){.next = daemon->captures, .daemon = daemon, .mirror = mirror};
    daemon->captures = capture;
    if (hand_over(capture, request))
        return true;
    *why = phrase_of("cannot hand the capture over: %s; check tribd's ulimit -n", strerror(errno));
    end(capture, false);
    return false;
}

json_t *start_capture(const struct request *request)
{
    struct bpf_insn filter[MIRROR_FILTER_MAX + 1];
    struct phrase why = {"out of memory"};
    ssize_t length = recv(request->descriptor, filter, sizeof filter, MSG_DONTWAIT);

    if (length < 0 && errno != EAGAIN)
        return json_string("a capture needs a socket to come with its request; use tribctl capture");

    struct mirror_config config = {
        .sampling = 1,
        .snap = (unsigned)argument_number(request->arguments, "snaplen", MIRROR_SNAP_MAX),
        .filter = filter,
        .filter_length = length < 0 ? 0 : (unsigned)((size_t)length / sizeof *filter),
        .bytes = CAPTURE_BYTES,
    };
    json_t *rows = choose_ports(request, &config, &why);
    if (rows && choose_directions(request->arguments, &config, &why) && has_place(request->daemon, &why) &&
        start(request, &config, &why))
        return rows;
    json_decref(rows);
    return text_json(why.text);
}
