/* Applies a changed configuration file to a running switch, wholly or not at all. */
#include "control/common/row.h"
#include "control/config/describe.h"
#include "control/daemon/answers.h"
#include "control/daemon/eal.h"
#include "control/daemon/http.h"
#include "control/daemon/notify.h"
#include "control/daemon/programs.h"
#include "control/daemon/sflow.h"
#include "proto/failure.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Opening a pipe could stop the control thread for good. */
static bool read_again(struct conf *fresh, const char *path)
{
    struct stat file;

    fresh->path = path;
    if (stat(path, &file) == 0 && !S_ISREG(file.st_mode))
        return conf_fail(fresh, NULL, "only a regular file can be read again");
    return conf_load(fresh, path) && conf_load_keys(fresh);
}

static bool reconfigure_dataplane(struct daemon *daemon, struct conf *fresh)
{
    struct dataplane_error error = {.port = -1, .static_mac = -1};
    struct dataplane_config *config = malloc(sizeof *config);

    if (!config)
        return conf_fail(fresh, NULL, "out of memory");
    conf_to_dataplane(fresh, config);
    memcpy(config->worker_nodes, daemon->dataplane_config.worker_nodes, sizeof config->worker_nodes);
    if (!daemon_is_verbose(daemon))
        eal_hold_log();
    bool good = dataplane_reconfigure(daemon->dataplane, config, &error) || conf_blame(fresh, &error);
    eal_release_log(!good);
    free(config);
    return good;
}

/* The dataplane's step comes last of those that can fail, since it cannot be taken back. */
static bool apply(struct daemon *daemon, struct conf *fresh)
{
    struct failure why;
    struct sflow *sflow = NULL;
    bool good = (manager_prepare_tenants(daemon->manager, fresh->tenants, fresh->tenant_count, &why) ||
                 conf_fail(fresh, conf_setting(fresh, "tenants"), "%s", why.text)) &&
                http_listen(daemon->http, fresh) && sflow_prepare(daemon, fresh, &sflow) &&
                reconfigure_dataplane(daemon, fresh);
    const struct conf *kept = good ? fresh : daemon->conf;

    if (!good && !http_listen(daemon->http, daemon->conf))
        complain("%s", daemon->conf->error);
    sflow_settle(daemon, sflow, good);
    manager_set_tenants(daemon->manager, kept->tenants, kept->tenant_count, &kept->fabric_key);
    return good;
}

/* A program's file may have changed although no setting has. */
static bool apply_with_programs(struct daemon *daemon, struct conf *fresh, json_t *changes)
{
    struct program_change programs;

    if (!daemon_programs_prepare(daemon, fresh, &programs))
        return false;

    bool good = !json_array_size(changes) || apply(daemon, fresh);
    programs_describe_change(daemon->manager, &programs, changes);
    programs_conclude(daemon->manager, &programs, good);
    return good;
}

/* NULL with fresh->error if nothing changed for a fault. */
static json_t *attempt(struct daemon *daemon, struct conf *fresh)
{
    struct phrase restart = {""};

    if (!read_again(fresh, daemon->conf->path))
        return NULL;
    json_t *changes = describe_changes(daemon->conf, fresh, &restart);
    if (!changes)
        conf_fail(fresh, NULL, "out of memory");
    else if (*restart.text)
        conf_fail(fresh, NULL, "only a restart can change %s; restart tribd, or undo that and reload",
                  restart.text);
    else if (apply_with_programs(daemon, fresh, changes))
        return changes;
    json_decref(changes);
    return NULL;
}

static void adopt(struct daemon *daemon, struct conf *fresh, const json_t *changes)
{
    struct phrase names = {""};
    struct numa numa;

    if (daemon->conf->tenant_count && !fresh->tenant_count)
        complain("warning: " DAEMON_IS_OPEN);
    if (daemon->reloads++)
        conf_destroy(daemon->conf);
    daemon->conf = fresh;
    daemon->reload_error[0] = 0;
    eal_set_verbose(daemon_is_verbose(daemon));
    for (size_t i = 0; i < json_array_size(changes); i++)
        phrase_list(&names, text_in(json_array_get(changes, i), "setting"));
    complain("reloaded %s: %s", fresh->path, *names.text ? names.text : "nothing has changed");
    numa_inspect(&numa, fresh);
    struct phrase crossing = numa_crossing(&numa, fresh, daemon->placement.workers);
    if (*crossing.text)
        complain("warning: %s", crossing.text);
    notify_send("READY=1", daemon_summary(daemon).text);
}

json_t *reload_config(const struct request *request)
{
    struct daemon *daemon = request->daemon;

    if (!daemon->conf->path)
        return json_string("tribd --local has no file to reload");
    notify_send(phrase_of("RELOADING=1\nMONOTONIC_USEC=%" PRIu64, dataplane_now() / MICROSECOND).text, NULL);

    struct conf *fresh = conf_create();
    json_t *changes = fresh ? attempt(daemon, fresh) : NULL;
    if (changes) {
        adopt(daemon, fresh, changes);
        return changes;
    }
    snprintf(daemon->reload_error, sizeof daemon->reload_error, "nothing was reloaded: %s",
             fresh ? fresh->error : "out of memory");
    if (fresh)
        conf_destroy(fresh);
    complain("%s", daemon->reload_error);
    notify_send("READY=1", daemon->reload_error);
    return text_json(daemon->reload_error);
}
