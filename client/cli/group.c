#include "client/cli/group.h"

#include "client/cli/message.h"
#include "client/cli/status.h"

enum {
    EXCUSE_CONNECT_MS = 2000,
    EXCUSE_JOIN_MS = 5000, /* longer than a launcher takes between its first and its last rank */
};

static trib_status join(trib_client *client, const struct options *options, trib_group **group)
{
    trib_group_options wanted = options->group;

    wanted.operators = &options->op;
    wanted.operator_count = 1;
    return trib_group_join(client, &wanted, group);
}

int in_group(const struct options *options, int (*work)(trib_group *group, void *context), void *context)
{
    trib_client *client;
    trib_group *group;
    int status = exit_status_for(trib_connect(&options->client, &client));

    if (status != EXIT_DONE)
        return status;
    status = exit_status_for(join(client, options, &group));
    if (status == EXIT_DONE) {
        status = work(group, context);

        trib_status left = trib_group_leave(group);
        if (status == EXIT_DONE)
            status = exit_status_for(left);
    }
    /* All ranks have their results by now, so a lost goodbye fails nothing. */
    trib_disconnect(client);
    return status;
}

static uint32_t at_most(uint32_t given_ms, uint32_t limit_ms)
{
    return given_ms && given_ms < limit_ms ? given_ms : limit_ms;
}

struct options options_for_excuse(const struct options *options)
{
    struct options brief = *options;

    brief.client.timeout_ms = at_most(brief.client.timeout_ms, EXCUSE_CONNECT_MS);
    brief.group.join_timeout_ms = at_most(brief.group.join_timeout_ms, EXCUSE_JOIN_MS);
    return brief;
}

void excuse_from_group(const struct options *options)
{
    struct options brief = options_for_excuse(options);
    trib_client *client;
    trib_group *group;

    if (trib_connect(&brief.client, &client) != TRIB_OK)
        return;
    if (join(client, &brief, &group) == TRIB_OK)
        trib_group_leave(group);
    trib_disconnect(client);
}
