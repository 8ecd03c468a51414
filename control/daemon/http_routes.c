#include "control/daemon/http_routes.h"

#include "control/counters/sheet.h"
#include "control/daemon/answers.h"
#include "control/daemon/http.h"

#include <arpa/inet.h>
#include <event2/buffer.h>
#include <event2/keyvalq_struct.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define API "/api/"

struct call {
    struct daemon *daemon;
    const char *path, *query;
    struct http_reply *reply;
};

static int append(const char *text, size_t length, void *buffer)
{
    return evbuffer_add(buffer, text, length);
}

/* Takes over the value. */
static void send_json(struct http_reply *reply, enum http_status status, json_t *value)
{
    bool whole = json_dump_callback(value, append, reply->body,
                                    JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15)) == 0 &&
                 evbuffer_add(reply->body, "\n", 1) == 0;

    if (!whole)
        evbuffer_drain(reply->body, SIZE_MAX);
    reply->status = whole ? status : STATUS_UNAVAILABLE;
    reply->type = "application/json";
    json_decref(value);
}

static void refuse(struct http_reply *reply, enum http_status status, const char *why)
{
    send_json(reply, status, json_pack("{so}", "error", text_json(why)));
}

static void serve_metrics(const struct call *call)
{
    call->reply->sheet = sheet_take(call->daemon, NULL);
    call->reply->status = STATUS_OK;
    call->reply->type = "text/plain; version=0.0.4; charset=utf-8";
    if (!call->reply->sheet)
        refuse(call->reply, STATUS_UNAVAILABLE, "out of memory");
}

static void serve_index(const struct call *call)
{
    json_t *rows = json_array();

    for (const struct command *command = commands; command->noun; command++)
        if (command->web)
            json_array_append_new(
                rows, json_pack("{ss+ ss}", "path", API, command->noun, "shows", command->summary));
    send_json(call->reply, STATUS_OK, rows);
}

static bool take_parameter(const struct command *command, const struct evkeyval *parameter, json_t *arguments,
                           struct phrase *why)
{
    const struct command_option *option = command_option(command, parameter->key);

    if (!option)
        *why = phrase_of(API "%s has no parameter \"%.80s\"", command->noun, parameter->key);
    else if (option->kind == OPTION_FLAG && strcmp(parameter->value, "true") != 0 &&
             strcmp(parameter->value, "1") != 0)
        *why = phrase_of("write %s=true, or leave it out", option->name);
    else
        return command_take(option, parameter->value, arguments, why);
    return false;
}

static bool take_query(const struct command *command, const char *query, json_t *arguments,
                       struct phrase *why)
{
    struct evkeyvalq parameters;
    bool good = evhttp_parse_query_str(query ? query : "", &parameters) == 0;

    *why = phrase_of("write the query as ?NAME=VALUE&NAME=VALUE");
    for (const struct evkeyval *each = parameters.tqh_first; good && each; each = each->next.tqe_next)
        good = take_parameter(command, each, arguments, why);
    evhttp_clear_headers(&parameters);
    return good && command_check(command, arguments, why);
}

static void answer_call(const struct call *call, const struct command *command)
{
    struct request request = {
        .daemon = call->daemon, .arguments = json_object(), .descriptor = -1, .web = true};
    struct phrase why;

    if (take_query(command, call->query, request.arguments, &why)) {
        json_t *result = answer_command(command, &request);

        /* A command refuses either for what its arguments name, or for the moment. */
        if (json_is_string(result))
            send_json(call->reply,
                      json_object_size(request.arguments) ? STATUS_BAD_REQUEST : STATUS_UNAVAILABLE,
                      json_pack("{so}", "error", result));
        else
            send_json(call->reply, STATUS_OK, result);
    } else {
        refuse(call->reply, STATUS_BAD_REQUEST, why.text);
    }
    json_decref(request.arguments);
}

static void serve_command(const struct call *call)
{
    const struct command *command = command_find(call->path + strlen(API), "show");

    if (!command)
        refuse(call->reply, STATUS_NOT_FOUND, "there is no such noun; " API " lists them");
    else if (command->web)
        answer_call(call, command);
    else
        refuse(call->reply, STATUS_FORBIDDEN,
               phrase_of("this is private to the administrator; run `tribctl %s show`", command->noun).text);
}

static void serve_asset(const struct call *call)
{
    for (const struct http_asset *asset = page_assets; asset->path; asset++) {
        if (strcmp(asset->path, call->path) == 0) {
            bool added =
                evbuffer_add_reference(call->reply->body, asset->bytes, asset->length, NULL, NULL) == 0;

            call->reply->status = added ? STATUS_OK : STATUS_UNAVAILABLE;
            call->reply->type = asset->type;
            return;
        }
    }
    refuse(call->reply, STATUS_NOT_FOUND, "there is no such page; try /, /metrics or " API);
}

/* A page from elsewhere can point its own DNS name at this server, but it cannot change the name it sends. */
static bool is_own_name(const struct conf *conf, const char *host)
{
    char machine[HOST_NAME_MAX + 1] = "";
    struct in_addr address;

    gethostname(machine, sizeof machine - 1);
    return !host || host[0] == '[' || inet_pton(AF_INET, host, &address) == 1 ||
           strcasecmp(host, "localhost") == 0 || strcasecmp(host, machine) == 0 ||
           strcasecmp(host, conf->http.host) == 0;
}

void http_route(struct daemon *daemon, struct evhttp_request *request, struct http_reply *reply)
{
    static const struct {
        const char *path;
        bool prefix;
        void (*serve)(const struct call *call);
    } routes[] = {
        {"/metrics", false, serve_metrics},
        {API, false, serve_index},
        {API, true, serve_command},
        {"", true, serve_asset},
    };
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
    const char *path = uri ? evhttp_uri_get_path(uri) : NULL, *host = evhttp_request_get_host(request);
    struct call call = {daemon, path && *path ? path : "/", uri ? evhttp_uri_get_query(uri) : NULL, reply};
    size_t i = 0;

    while (routes[i].prefix ? strncmp(call.path, routes[i].path, strlen(routes[i].path)) != 0
                            : strcmp(call.path, routes[i].path) != 0)
        i++;
    if (!is_own_name(daemon->conf, host))
        refuse(
            reply, STATUS_FORBIDDEN,
            phrase_of("this server is not called \"%.253s\"; use its address, or set http_host to that name",
                      host)
                .text);
    else if (evhttp_request_get_command(request) != EVHTTP_REQ_GET)
        refuse(reply, STATUS_BAD_METHOD, "this server is read-only; use GET");
    else
        routes[i].serve(&call);
}
