/* The state of a running switch as JSON, one function for each of tribctl's nouns. */
#include "control/common/row.h"
#include "control/config/describe.h"
#include "control/config/settings.h"
#include "control/daemon/answers.h"
#include "control/daemon/eal.h"
#include "control/daemon/http.h"
#include "control/daemon/loop.h"
#include "control/store/store.h"
#include "proto/reduce.h"

#include <string.h>
#include <unistd.h>

json_t *show_switch(const struct request *request)
{
    const struct daemon *daemon = request->daemon;
    const struct conf *conf = daemon->conf;
    json_t *rows = json_array();
    json_t *row = add_row(rows);
    struct mbuf_status pool;
    uint64_t mbufs = 0;
    uint64_t in_use = 0;

    for (unsigned i = 0; dataplane_mbuf_status(daemon->dataplane, i, &pool); i++) {
        mbufs += pool.total;
        in_use += pool.in_use;
    }
    put_text(row, "name", conf->name);
    put_text(row, "version", TRIB_BUILD_VERSION);
    put_text(row, "dpdk", eal_version());
    put_number(row, "pid", (uint64_t)getpid());
    put_text(row, "address", text_ip(conf->ip).text);
    put_number(row, "udp_port", dataplane_udp_port(daemon->dataplane));
    put_text(row, "mode", mode_names[conf->mode]);
    put_number(row, "workers", daemon->placement.worker_count);
    put_text(row, "simd", reduce_isa_name(reduce_best_isa()));
    put_flag(row, "hugepages", conf->hugepages);
    put_number(row, "pool_bytes", conf->pool_bytes);
    put_number(row, "uptime_s", (dataplane_now() - daemon->started) / SECOND);
    put_number(row, "mbufs", mbufs);
    put_number(row, "mbufs_in_use", in_use);
    put_text(row, "config_file", request->web ? NULL : conf->path);
    put_number(row, "reloads", daemon->reloads);
    put_text(row, "reload_error", request->web ? NULL : daemon->reload_error);
    put_text(row, "http_url", http_url(daemon->http).text);
    put_text(row, "dpdk_telemetry", conf->dpdk_telemetry ? eal_runtime_folder() : NULL);
    return rows;
}

json_t *show_config(const struct request *request)
{
    return describe_settings(request->daemon->conf);
}

json_t *show_group(const struct request *request)
{
    const struct manager *manager = request->daemon->manager;

    return argument_flag(request->arguments, "ended") ? manager_show_ended_groups(manager)
                                                      : manager_show_groups(manager);
}

json_t *show_tree(const struct request *request)
{
    return manager_show_trees(request->daemon->manager);
}

json_t *show_pool(const struct request *request)
{
    return manager_show_pool(request->daemon->manager);
}

json_t *show_connection(const struct request *request)
{
    return manager_show_connections(request->daemon->manager);
}

static json_t *survey(const struct daemon *daemon, enum survey_kind kind)
{
    if (loop_survey(daemon->loop, kind))
        return manager_show_survey(daemon->manager, kind);
    return json_string("its workers did not answer in time; try again");
}

json_t *show_space(const struct request *request)
{
    return survey(request->daemon, SURVEY_TOTALS);
}

json_t *show_sequence(const struct request *request)
{
    return survey(request->daemon, SURVEY_SEQUENCES);
}

json_t *show_topic(const struct request *request)
{
    return survey(request->daemon, SURVEY_TOPICS);
}

json_t *show_lock(const struct request *request)
{
    return survey(request->daemon, SURVEY_LOCKS);
}

json_t *show_key(const struct request *request)
{
    return survey(request->daemon, SURVEY_KEYS);
}

json_t *show_state(const struct request *request)
{
    const struct daemon *daemon = request->daemon;
    json_t *rows = json_array();

    if (!daemon->store)
        return rows;
    struct store_status status = store_status(daemon->store);
    json_t *row = add_row(rows);
    put_text(row, "directory", status.directory);
    put_number(row, "format", STORE_FORMAT);
    put_number(row, "records", status.summary.records);
    put_number(row, "used_bytes", status.used_bytes);
    put_number(row, "limit_bytes", status.limit_bytes);
    put_flag(row, "full", status.tight);
    put_number(row, "commits", status.commits);
    put_number(row, "failed_commits", status.failed_commits);
    put_text(row, "last_error", status.last_error ? store_error_text(status.last_error) : NULL);
    return rows;
}
