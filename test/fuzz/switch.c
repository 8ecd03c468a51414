/* Fuzz targets for what only a switch reads: frames, its files, and its control socket. */
#include "control/common/commands.h"
#include "control/config/conf.h"
#include "control/daemon/server.h"
#include "test/fuzz/frames.h"
#include "test/fuzz/state.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static void fuzz_configuration(const uint8_t *data, size_t size)
{
    struct conf *conf = conf_create();
    const char *path = fuzz_file(data, size);

    fuzz_require(conf_load(conf, path) || strstr(conf->error, path), "a refusal names the file");
    conf_destroy(conf);
}

static json_t *echo(void *context, const struct query *query)
{
    const struct command *command = command_find(query->noun, query->verb);
    struct phrase why;

    (void)context;
    if (!command)
        return NULL;
    return command_check(command, query->arguments, &why) ? json_pack("[s]", query->noun)
                                                          : json_string(why.text);
}

static void fuzz_requests(const uint8_t *data, size_t size)
{
    static struct event_base *base;
    static struct server *server;
    static struct sockaddr_un address = {.sun_family = AF_UNIX};
    static socklen_t length = sizeof address;
    static char reply[1 << 16];

    if (!server) {
        int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);

        signal(SIGPIPE, SIG_IGN);
        /* The kernel picks a name that nothing else has. */
        fuzz_require(bind(listener, (struct sockaddr *)&address, sizeof address.sun_family) == 0 &&
                         listen(listener, 1) == 0 &&
                         getsockname(listener, (struct sockaddr *)&address, &length) == 0,
                     "there is a socket");
        base = event_base_new();
        server = server_create(base, listener, echo, NULL);
    }
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    fuzz_require(connect(fd, (struct sockaddr *)&address, length) == 0 && write(fd, data, size) >= 0 &&
                     write(fd, "\n", 1) == 1,
                 "the request is sent");
    ssize_t got;
    do
        event_base_loop(base, EVLOOP_NONBLOCK);
    while ((got = read(fd, reply, sizeof reply)) < 0);
    json_t *answer = json_loadb(reply, got, 0, NULL);
    fuzz_require(json_object_get(answer, "result") || json_object_get(answer, "error"),
                 "every line is answered");
    json_decref(answer);
    close(fd);
}

const struct target targets[] = {{"frames", fuzz_frames},     {"lldp", fuzz_lldp},
                                 {"state", fuzz_state},       {"configuration", fuzz_configuration},
                                 {"requests", fuzz_requests}, {0}};
