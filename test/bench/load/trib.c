/* The benchmark's requests to Tributary, through libtrib. */
#include "test/bench/load/load.h"

#include "trib.h"

#include <err.h>
#include <string.h>

static trib_space *space;
static trib_lock *contended;
static trib_request *requests[LOAD_MAX_DEPTH];
static bool sequences;

static void must(trib_status status)
{
    if (status != TRIB_OK)
        errx(1, "%s", trib_last_error());
}

void server_connect(const struct load *load)
{
    trib_space_options options = TRIB_SPACE_OPTIONS_INIT;
    trib_client *client;

    sequences = strcmp(load->server, "sequence") == 0;
    options.name = strcmp(load->server, "volatile") == 0 ? "volatile" : "default";
    must(trib_connect(NULL, &client));
    must(trib_space_open(client, &options, &space));
}

void server_add(const struct load *load, unsigned count, uint64_t *old)
{
    for (unsigned i = 0; i < count; i++) {
        must(sequences ? trib_iseq_next(space, load->name[i], 1, &old[i], &requests[i])
                       : trib_ifetch(space, TRIB_FAA, load->name[i], 1, (int64_t *)&old[i], &requests[i]));
    }
    must(trib_wait_all(requests, count, NULL));
    for (unsigned i = 0; sequences && i < count; i++)
        old[i]--; /* a sequence starts at 1 */
}

void server_lock(const struct load *load)
{
    (void)load;
    must(trib_lock_acquire(space, "contended", TRIB_EXCLUSIVE, TRIB_FOREVER, &contended));
}

void server_unlock(void)
{
    must(trib_lock_release(contended));
}

void server_hold(const struct load *load, unsigned count, bool keep)
{
    static trib_lock *locks[LOAD_MAX_DEPTH];

    for (unsigned i = 0; i < count; i++)
        must(trib_ilock_acquire(space, load->name[i], TRIB_EXCLUSIVE, 0, &locks[i], &requests[i]));
    must(trib_wait_all(requests, count, NULL));
    if (keep)
        return;
    for (unsigned i = 0; i < count; i++)
        must(trib_ilock_release(locks[i], &requests[i]));
    must(trib_wait_all(requests, count, NULL));
}
