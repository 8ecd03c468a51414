/* `tribctl group show`. A group has more figures than a terminal has room for. */
#include "control/ctl/ctl.h"

#include <string.h>

static bool is_detail(const char *key)
{
    static const char *const details[] = {"epoch",     "root",        "lanes",       "chunk_bytes",
                                          "out_bytes", "up_bytes",    "records_out", "last_percent",
                                          "last_host", "last_switch", "last_link"};

    for (size_t i = 0; i < sizeof details / sizeof *details; i++)
        if (strcmp(key, details[i]) == 0)
            return true;
    return false;
}

static bool is_blank(const json_t *rows, const char *key)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *value = json_object_get(json_array_get(rows, i), key);

        if (!json_is_null(value) && !(json_is_array(value) && !json_array_size(value)))
            return false;
    }
    return true;
}

static void narrow(json_t *rows)
{
    json_t *columns = json_copy(json_array_get(rows, 0));
    const char *key;
    json_t *value;

    /* An empty `last` is an answer. */
    json_object_foreach (columns, key, value) {
        bool hidden = is_detail(key) || (strcmp(key, "last") != 0 && is_blank(rows, key));

        for (size_t i = 0; hidden && i < json_array_size(rows); i++)
            json_object_del(json_array_get(rows, i), key);
    }
    json_decref(columns);
}

int ctl_groups(const struct invocation *invocation)
{
    json_t *rows = ctl_answer(invocation);

    if (!invocation->json && !argument_flag(invocation->arguments, "wide"))
        narrow(rows);
    return ctl_print(invocation, rows);
}
