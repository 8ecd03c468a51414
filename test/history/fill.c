/* usage: trib-fill SPACE
 *
 * Writes keys of 1,000 bytes, many at a time, until the switch is full. Prints the keys that it took on
 * stdout, and its refusal on stderr. */
#include "trib.h"

#include <err.h>
#include <stdio.h>
#include <string.h>

enum {
    DEPTH = 16,
    MAX_KEYS = 10000,
};

static void must(trib_status status)
{
    if (status != TRIB_OK)
        errx(1, "%s", trib_last_error());
}

/* Returns how many were refused. */
static int write_some(trib_space *space, int first)
{
    trib_atomic_args args = TRIB_ATOMIC_ARGS_INIT;
    trib_request *requests[DEPTH];
    char keys[DEPTH][24], value[1000];
    int refused = 0;

    args.op = TRIB_WRITE;
    args.value = memset(value, 'v', sizeof(value));
    args.value_size = sizeof(value);
    for (int i = 0; i < DEPTH; i++) {
        args.key = keys[i];
        args.key_size = (size_t)snprintf(keys[i], sizeof(keys[i]), "fill/%d", first + i);
        must(trib_iatomic(space, &args, NULL, &requests[i]));
    }
    for (int i = 0; i < DEPTH; i++) {
        trib_status status = trib_wait(requests[i]);

        if (status == TRIB_OK)
            puts(keys[i]);
        else if (status != TRIB_ERR_FULL)
            must(status);
        else if (!refused++)
            warnx("%s", trib_last_error());
    }
    return refused;
}

int main(int argc, char **argv)
{
    trib_space_options options = TRIB_SPACE_OPTIONS_INIT;
    trib_client *client;
    trib_space *space;

    if (argc != 2)
        errx(2, "name the space");
    options.name = argv[1];
    must(trib_connect(NULL, &client));
    must(trib_space_open(client, &options, &space));
    for (int first = 0; write_some(space, first) < DEPTH; first += DEPTH) {
        if (first > MAX_KEYS)
            errx(1, "the switch took more than %d keys", MAX_KEYS);
    }
    trib_disconnect(client);
    return 0;
}
