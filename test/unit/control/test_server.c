/* The server and its clients share one thread here, so a server that waited for a client would hang. */
#include "control/common/channel.h"
#include "control/daemon/claim.h"
#include "control/daemon/server.h"
#include "test/unit/control/cases.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    LARGE_ROWS = 200000 /* far more than a socket's buffer holds */
};

#define REQUEST(noun) "{\"noun\":\"" noun "\",\"verb\":\"show\"}\n"

static char folder[32];
static struct conf *conf;
static struct claim claim;
static struct event_base *base;
static struct server *server;

static json_t *handle(void *context, const struct query *query)
{
    (void)context;
    if (query->descriptor >= 0)
        return json_pack("[iO]", dprintf(query->descriptor, "hello"), query->arguments);
    if (strcmp(query->noun, "large") != 0)
        return strcmp(query->noun, "echo") == 0 ? json_pack("[s]", query->verb) : NULL;
    json_t *rows = json_array();
    for (int i = 0; i < LARGE_ROWS; i++)
        json_array_append_new(rows, json_integer(i));
    return rows;
}

static void start(void)
{
    signal(SIGPIPE, SIG_IGN);
    snprintf(folder, sizeof folder, "/tmp/test-server-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(folder));
    conf = conf_create();
    snprintf(conf->control_socket, sizeof conf->control_socket, "%s/s.sock", folder);
    ck_assert_msg(claim_take(conf, &claim), "%s", conf->error);
    base = event_base_new();
    server = server_create(base, claim.fd, handle, NULL);
}

static void stop(void)
{
    server_destroy(server);
    event_base_free(base);
    claim_release(conf, &claim);
    conf_destroy(conf);
    ck_assert_int_eq(rmdir(folder), 0);
}

static int send_text(const char *text)
{
    int fd = channel_connect(conf->control_socket, 1000);

    ck_assert_int_eq(send(fd, text, strlen(text), 0), strlen(text));
    event_base_loop(base, EVLOOP_NONBLOCK);
    return fd;
}

static const char *read_reply(int fd)
{
    static char reply[8 * LARGE_ROWS];
    size_t used = 0;

    while (!used || reply[used - 1] != '\n') {
        event_base_loop(base, EVLOOP_NONBLOCK);
        ssize_t length = recv(fd, reply + used, sizeof reply - 1 - used, MSG_DONTWAIT);
        ck_assert_int_ne(length, 0);
        used += length > 0 ? (size_t)length : 0;
    }
    reply[used] = 0;
    close(fd);
    return reply;
}

static void assert_serves(void)
{
    ck_assert_str_eq(read_reply(send_text(REQUEST("echo"))), "{\"result\":[\"show\"]}\n");
}

START_TEST(a_request_may_come_in_parts)
{
    int fd = send_text("{\"noun\":\"echo\",");

    assert_serves();
    ck_assert_int_eq(send(fd, "\"verb\":\"x\"}\n", 12, 0), 12);
    shutdown(fd, SHUT_WR);
    ck_assert_str_eq(read_reply(fd), "{\"result\":[\"x\"]}\n");
}

START_TEST(a_descriptor_comes_along_and_is_closed)
{
    int fd = channel_connect(conf->control_socket, 1), ends[2];
    json_t *request = json_pack("{ss ss s{si}}", "noun", "n", "verb", "v", "arguments", "a", 1);
    char text[8];

    ck_assert_int_eq(pipe(ends), 0);
    ck_assert_ptr_null(channel_ask(fd, request, ends[1])); /* the server has had no turn yet */
    json_decref(request);
    close(ends[1]);
    ck_assert_str_eq(read_reply(fd), "{\"result\":[5,{\"a\":1}]}\n");
    ck_assert_int_eq(read(ends[0], text, sizeof text), 5);
    ck_assert_int_eq(read(ends[0], text, sizeof text), 0);
    close(ends[0]);
}

static const char *const garbage[] = {"\n",         "port show\n",       "[]\n", "{\"noun\":1,\"verb\":2}\n",
                                      "\xff\xfe\n", (REQUEST("unknown"))};

START_TEST(garbage_gets_an_error)
{
    assert_contains(read_reply(send_text(garbage[_i])), "{\"error\":");
    assert_serves();
}

START_TEST(an_endless_line_is_cut_off)
{
    static char line[4 * CHANNEL_REQUEST_MAX];

    memset(line, '[', sizeof line - 1);
    assert_contains(read_reply(send_text(line)), "one short line");
}

START_TEST(a_stalled_reader_delays_nobody)
{
    int stalled = send_text(REQUEST("large"));

    assert_serves();
    close(send_text(REQUEST("large")));
    assert_serves();
    assert_contains(read_reply(stalled), ",199999]}\n");
}

START_TEST(idle_clients_give_way)
{
    int idle[100];
    char byte;

    for (size_t i = 0; i < sizeof idle / sizeof *idle; i++)
        idle[i] = send_text("");
    assert_serves();
    ck_assert_int_eq(recv(idle[0], &byte, 1, MSG_DONTWAIT), 0);
    for (size_t i = 0; i < sizeof idle / sizeof *idle; i++)
        close(idle[i]);
}

Suite *unit_suite(void)
{
    TCase *tcase = tcase_create("server");

    tcase_add_checked_fixture(tcase, start, stop);
    tcase_add_test(tcase, a_request_may_come_in_parts);
    tcase_add_test(tcase, a_descriptor_comes_along_and_is_closed);
    ADD_ROWS(tcase, garbage_gets_an_error, garbage);
    tcase_add_test(tcase, an_endless_line_is_cut_off);
    tcase_add_test(tcase, a_stalled_reader_delays_nobody);
    tcase_add_test(tcase, idle_clients_give_way);
    return suite_of("server", tcase);
}
