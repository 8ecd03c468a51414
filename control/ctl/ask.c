/* Finds switches and asks them. */
#include "control/common/channel.h"
#include "control/ctl/ctl.h"
#include "control/ctl/display.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    TIMEOUT_S = 10
};

static struct phrase beside(const char *socket, const char *switch_name)
{
    const char *slash = strrchr(socket, '/');
    struct phrase path = {""};

    if (switch_name)
        phrase_add(&path, "%.*s%s.sock", slash ? (int)(slash + 1 - socket) : 0, socket, switch_name);
    else
        phrase_add(&path, "%s", socket);
    return path;
}

/* Leaves in `path` the socket that was reached, or the one to blame. */
static int find_switch(const struct invocation *invocation, struct phrase *path)
{
    const char *named = invocation->socket ? invocation->socket : getenv("TRIB_CONTROL");
    bool chosen = invocation->socket || (named && *named);

    *path = beside(chosen ? named : CHANNEL_DEFAULT_PATH, invocation->switch_name);
    int fd = channel_connect(path->text, TIMEOUT_S * 1000);
    if (fd >= 0 || chosen)
        return fd;

    int cause = errno;
    struct phrase local = channel_local_folder();
    if (channel_folder_is_private(local.text)) {
        phrase_add(&local, "/%s.sock",
                   invocation->switch_name ? invocation->switch_name : CHANNEL_LOCAL_NAME);
        fd = channel_connect(local.text, TIMEOUT_S * 1000);
    }
    if (fd >= 0)
        *path = local;
    errno = cause;
    return fd;
}

static struct phrase failure_of(const char *path, int cause)
{
    if (cause == ENOENT)
        return phrase_of(
            "no switch is running at %s; start tribd, or name its socket with --socket or TRIB_CONTROL",
            path);
    if (cause == ECONNREFUSED)
        return phrase_of("no switch is running at %s: nothing listens there; start tribd again", path);
    if (cause == EACCES || cause == EPERM)
        return phrase_of("%s: permission denied; run tribctl as the user who started tribd, or as root",
                         path);
    if (cause == EILSEQ)
        return phrase_of("a switch takes only UTF-8; retype the arguments, or rename the file");
    if (cause == EMSGSIZE)
        return phrase_of("the arguments are too long; a request holds %d bytes", CHANNEL_REQUEST_MAX);
    if (cause == EAGAIN)
        return phrase_of("the switch at %s did not answer within %d s; is tribd stopped?", path, TIMEOUT_S);
    if (cause == EPROTO || cause == ECONNRESET || cause == EPIPE)
        return phrase_of("%s gave no complete answer; tribd has ended, or this is another program's socket",
                         path);
    return phrase_of("cannot reach the switch at %s: %s", path, strerror(cause));
}

json_t *ctl_ask(const struct invocation *invocation, const struct question *question, struct phrase *why)
{
    struct phrase path = phrase_of("%s", question->socket ? question->socket : "");
    int fd = question->socket ? channel_connect(path.text, TIMEOUT_S * 1000) : find_switch(invocation, &path);
    json_t *request = json_pack("{ss ss sO*}", "noun", question->noun, "verb", question->verb, "arguments",
                                question->arguments);
    json_t *reply =
        fd < 0 ? NULL : channel_ask(fd, request, question->descriptor ? *question->descriptor : -1);
    int cause = errno;
    const char *refusal = json_string_value(json_object_get(reply, "error"));
    json_t *rows = refusal ? NULL : json_incref(json_object_get(reply, "result"));

    if (!rows && why)
        *why = refusal ? phrase_of("%s", refusal) : failure_of(path.text, cause);
    else if (!rows)
        complain("%s", refusal ? refusal : failure_of(path.text, cause).text);
    json_decref(request);
    json_decref(reply);
    if (fd >= 0)
        close(fd);
    return rows;
}

static int is_socket(const struct dirent *entry)
{
    const char *suffix = strrchr(entry->d_name, '.');

    return suffix && strcmp(suffix, ".sock") == 0;
}

json_t *ctl_sockets(const struct invocation *invocation)
{
    struct phrase chosen;
    struct dirent **entries = NULL;
    int fd = find_switch(invocation, &chosen);
    const char *slash = strrchr(chosen.text, '/');
    int folder = slash ? (int)(slash + 1 - chosen.text) : 0;
    int count = invocation->switch_name
                    ? 0
                    : scandir(phrase_of("%.*s.", folder, chosen.text).text, &entries, is_socket, versionsort);
    json_t *paths = json_array();

    /* A folder of switches need not have one with the default name. */
    if (fd >= 0 || count <= 0)
        json_array_append_new(paths, json_string_nocheck(chosen.text));
    for (int i = 0; i < count; i++) {
        struct phrase path = phrase_of("%.*s%s", folder, chosen.text, entries[i]->d_name);

        if (fd < 0 || strcmp(path.text, chosen.text) != 0)
            json_array_append_new(paths, json_string_nocheck(path.text));
        free(entries[i]);
    }
    free((void *)entries);
    if (fd >= 0)
        close(fd);
    return paths;
}

int ctl_print(const struct invocation *invocation, json_t *rows)
{
    if (!rows)
        return EXIT_FAILURE;
    if (invocation->json) {
        json_dumpf(rows, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
        putchar('\n');
    } else if (!json_array_size(rows)) {
        complain("no %s entries", invocation->command->noun);
    } else if (invocation->command->record) {
        display_record(stdout, json_array_get(rows, 0));
    } else {
        display_table(stdout, rows);
    }
    json_decref(rows);
    return EXIT_SUCCESS;
}

json_t *ctl_answer(const struct invocation *invocation)
{
    const struct command *command = invocation->command;
    struct question question = {
        .noun = command->noun, .verb = command->verb, .arguments = invocation->arguments};

    return ctl_ask(invocation, &question, NULL);
}

int ctl_forward(const struct invocation *invocation)
{
    return ctl_print(invocation, ctl_answer(invocation));
}

int ctl_reload(const struct invocation *invocation)
{
    json_t *changes = ctl_answer(invocation);

    if (!changes || invocation->json || json_array_size(changes))
        return ctl_print(invocation, changes);
    complain("nothing has changed");
    json_decref(changes);
    return EXIT_SUCCESS;
}
