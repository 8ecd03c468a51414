/* `tribctl doctor`: looks twice at every switch that it can reach, and prints the diagnosis. */
#include "control/common/row.h"
#include "control/ctl/ctl.h"
#include "control/ctl/diagnosis.h"

#include <unistd.h>

/* A new object of rows by noun. NULL after complaining. */
static json_t *look(const struct invocation *invocation, const char *socket)
{
    static const char *const nouns[] = {"switch", "group", "peer", "connection",
                                        "pool",   "port",  "drop", "lcore"};
    const size_t count = sizeof nouns / sizeof *nouns;
    json_t *seen = json_object(), *ended = json_pack("{sb}", "ended", true);

    for (size_t i = 0; i <= count && seen; i++) {
        struct question question = {.noun = i < count ? nouns[i] : "group",
                                    .verb = "show",
                                    .arguments = i < count ? NULL : ended,
                                    .socket = socket};

        if (json_object_set_new(seen, i < count ? nouns[i] : "ended", ctl_ask(invocation, &question, NULL)) !=
            0) {
            json_decref(seen);
            seen = NULL;
        }
    }
    json_decref(ended);
    return seen;
}

/* False if some switch did not answer. */
static bool look_twice(const struct invocation *invocation, json_t *switches)
{
    json_t *sockets = ctl_sockets(invocation), *earlier = json_object(), *socket;
    size_t index;

    json_array_foreach (sockets, index, socket)
        json_object_set_new_nocheck(earlier, json_string_value(socket),
                                    look(invocation, json_string_value(socket)));
    if (json_object_size(earlier))
        sleep(DIAGNOSIS_PAUSE_S);
    json_array_foreach (sockets, index, socket) {
        json_t *first = json_object_get(earlier, json_string_value(socket));
        json_t *seen = first ? look(invocation, json_string_value(socket)) : NULL;

        json_object_set(seen, "earlier", first);
        json_array_append_new(switches, seen);
    }
    bool all = json_array_size(switches) == json_array_size(sockets);
    json_decref(earlier);
    json_decref(sockets);
    return all;
}

static void print_line(const char *lead, const json_t *finding, const char *key)
{
    fputs(lead, stdout);
    text_write(stdout, text_in(finding, key));
    putchar('\n');
}

static void print_health(const json_t *switches)
{
    struct phrase names = {""};
    bool traffic = false;

    for (size_t i = 0; i < json_array_size(switches); i++) {
        const json_t *seen = json_array_get(switches, i), *peers = json_object_get(seen, "peer");
        const char *name =
            json_string_value(json_object_get(json_array_get(json_object_get(seen, "switch"), 0), "name"));

        phrase_list(&names, name ? name : "?");
        for (size_t j = 0; j < json_array_size(peers); j++)
            traffic |= integer_in(json_array_get(peers, j), "idle_s") <= DIAGNOSIS_RECENT_S;
    }
    fputs("Nothing is wrong on ", stdout);
    text_write(stdout, names.text);
    if (traffic)
        puts(": no rank is habitually last, no link is lossy or slower than the others, and workers and pool "
             "keep up.");
    else
        printf(", but no job has sent data in the last %d minutes. Ask again while one runs.\n",
               DIAGNOSIS_RECENT_S / 60);
}

int ctl_doctor(const struct invocation *invocation)
{
    json_t *switches = json_array();
    bool all = look_twice(invocation, switches);
    json_t *findings = diagnose(switches, time(NULL));
    size_t count = json_array_size(findings);

    if (invocation->json && json_array_size(switches))
        ctl_print(invocation, json_incref(findings));
    else if (!count && json_array_size(switches))
        print_health(switches);
    for (size_t i = 0; i < count && !invocation->json; i++) {
        print_line(i ? "\n" : "", json_array_get(findings, i), "finding");
        print_line("  ", json_array_get(findings, i), "advice");
    }
    json_decref(findings);
    json_decref(switches);
    return all && !count ? EXIT_SUCCESS : EXIT_FAILURE;
}
