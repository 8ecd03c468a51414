#include "control/daemon/keeping.h"

#include "control/store/store.h"
#include "proto/failure.h"

#include <errno.h>

static bool refuse(struct conf *conf, const char *why)
{
    return conf_fail(conf, conf_setting(conf, "state_directory"), "state directory %s %s",
                     conf->state_directory, why);
}

bool keeping_check(struct conf *conf)
{
    struct phrase why;

    return !conf->state_directory[0] || store_check(conf->state_directory, &why) || refuse(conf, why.text);
}

bool keeping_open(struct daemon *daemon)
{
    struct conf *conf = daemon->conf;
    struct phrase why;

    if (!conf->state_directory[0])
        return true;
    /* Past a limit on the size of files, a write must fail like one to a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    daemon->store = store_open(conf->state_directory, conf->state_limit_bytes, &why);
    return daemon->store || refuse(conf, why.text);
}

static void commit(void *context, struct batch *batch)
{
    const struct daemon *daemon = context;

    store_commit(daemon->store, batch);
}

void keeping_configure(struct daemon *daemon, struct manager_config *config, struct manager_env *env)
{
    const struct conf *conf = daemon->conf;

    config->home = conf->home;
    config->spaces = conf->spaces;
    config->space_count = conf->space_count;
    config->max_lease_ms = conf->max_lease_ms;
    config->history_bytes = conf->topic_history_bytes;
    if (daemon->store) {
        struct store_status status = store_status(daemon->store);

        config->wall_offset = status.wall_offset;
        config->floor = status.summary.floor;
        config->restored = status.summary.restored_at;
        env->commit = commit;
    }
}

static bool load(void *context, const struct store_record *record)
{
    struct daemon *daemon = context;
    struct failure why;

    return manager_load(daemon->manager, record->tenant, record->space, &record->stored, &why) ||
           refuse(daemon->conf, why.text);
}

bool keeping_start(struct daemon *daemon)
{
    if (!daemon->store)
        return true;
    refuse(daemon->conf, "cannot be read");
    return store_load(daemon->store, load, daemon) &&
           (store_start(daemon->store, daemon->conf->max_lease_ms) ||
            conf_fail(daemon->conf, NULL, "cannot start a thread: %s", strerror(errno)));
}

/* A full disk is met again and again, and is logged once a minute. */
static void log_failure(struct daemon *daemon)
{
    uint64_t now = dataplane_now();

    if (now < daemon->next_store_warning)
        return;
    daemon->next_store_warning = now + 60 * SECOND;
    struct store_status status = store_status(daemon->store);
    if (daemon->role->verbose || !daemon->role->wraps)
        complain("state directory %s: changes are being refused: %s", status.directory,
                 store_error_text(status.last_error));
}

void keeping_collect(struct daemon *daemon)
{
    for (struct batch *batch = store_collect(daemon->store), *next; batch; batch = next) {
        next = batch->next;
        if (batch->outcome != OUTCOME_OK || batch->tight)
            log_failure(daemon);
        manager_committed(daemon->manager, batch);
    }
}

void keeping_close(struct daemon *daemon)
{
    if (daemon->store)
        store_close(daemon->store);
    daemon->store = NULL;
}
