/* Groups as tribctl shows them. */
#include "control/common/row.h"
#include "control/manager/state.h"

static void put_figures(json_t *row, const struct summary *summary)
{
    const struct engine_status *status = &summary->status;
    const struct durations *latency = &status->pace.latency;
    uint64_t timed = durations_count(latency);
    bool combine = summary->recipe.receivers > 0;

    put_number(row, "operations", status->operations);
    put_number(row, "in_bytes", status->bytes_in);
    put_number(row, "out_bytes", status->bytes_out);
    put_number(row, "up_bytes", status->bytes_up);
    put_number(row, "saved_bytes", status->bytes_saved);
    put_number_if(row, "records_in", combine, status->records_in);
    put_number_if(row, "records_out", combine, status->records_out);
    put_number_if(row, "records_merged", combine, status->records_merged);
    put_number(row, "rx_resent", status->repaired);
    put_number(row, "tx_resent", status->resent);
    put_number_if(row, "mean_us", timed, latency->sum_ns / max_u64(timed, 1) / MICROSECOND);
    put_number_if(row, "p99_us", timed > 1, durations_quantile(latency, 0.99) / MICROSECOND);
}

static void put_lag(json_t *row, const struct lag *lag)
{
    json_t *who = json_null();

    if (lag->late_us)
        who = lag->rank_count == 1 ? json_sprintf("rank %u", lag->rank)
                                   : json_sprintf("switch %s", lag->switch_name);
    json_object_set_new(row, "last", who);
    put_number_if(row, "last_by_us", lag->late_us, lag->late_us);
    put_number_if(row, "last_percent", lag->late_us, lag->percent);
    put_text(row, "last_host", lag->ip ? text_ip(lag->ip).text : NULL);
    put_text(row, "last_switch", lag->switch_name);
    put_text(row, "last_link", lag->late_us ? link_condition_name(lag->link) : NULL);
}

static json_t *add_group(json_t *rows, const struct summary *summary, const char *state)
{
    json_t *row =
        json_pack("{ss ss ss ss si si ss? si si}", "tenant", summary->key.tenant, "job", summary->key.job,
                  "name", summary->key.name, "state", state, "size", summary->size, "epoch",
                  (int)summary->epoch, "root", *summary->root ? summary->root : NULL, "lanes",
                  summary->layout.lanes, "chunk_bytes", summary->layout.chunk_size);

    put_figures(row, summary);
    put_lag(row, &summary->lag);
    return json_array_append_new(rows, row) == 0 ? row : NULL;
}

static void put_ending(json_t *row, json_t *waiting_for, const char *reason)
{
    json_object_set_new(row, "waiting_for", waiting_for);
    put_text(row, "reason", reason);
}

static void add_live(json_t *rows, const struct summary *summary, const char *state, json_t *waiting_for)
{
    put_ending(add_group(rows, summary, state), waiting_for, NULL);
}

static json_t *add_ended(json_t *rows, const struct summary *summary)
{
    return add_group(rows, summary, summary_ended_well(summary) ? "ended" : "failed");
}

static void add_active(json_t *rows, const struct manager *manager, const struct group *group)
{
    struct summary summary = group_summary(manager, group);
    json_t *waiting_for = json_array();
    char who[FAILURE_TEXT_SIZE];

    for (unsigned i = 0; i < group->child_count; i++) {
        if (bit_get(summary.status.late, i))
            json_array_append_new(waiting_for, json_string(group_seat_text(who, &group->children[i])));
    }
    if (summary.status.parent_late)
        json_array_append_new(waiting_for, json_string(group_seat_text(who, &group->parent)));
    add_live(rows, &summary, "active", waiting_for);
}

static void add_forming(json_t *rows, const struct formation *formation)
{
    struct summary summary = {.key = formation->key};
    struct ranks present = {0};
    char text[RANKS_TEXT_SIZE];

    if (list_empty(&formation->claims))
        return;
    list_each (struct claim, claim, &formation->claims, in_formation) {
        ranks_add(&present, &claim->offer.ranks);
        summary.size = claim->offer.size;
        summary.epoch = max_u64(summary.epoch, claim->offer.epoch);
    }
    struct ranks missing = ranks_missing(&present, summary.size);
    add_live(rows, &summary, formation->roster ? "recovering" : "forming",
             ranks_count(&missing) ? json_pack("[s]", ranks_text(text, &missing)) : json_array());
}

json_t *manager_show_groups(const struct manager *manager)
{
    json_t *rows = json_array();

    list_each (struct archive_entry, entry, &manager->archive.entries, node) {
        const struct summary *summary = &entry->summary;

        put_ending(add_ended(rows, summary), json_array(),
                   summary_ended_well(summary) ? NULL : summary->failure.text);
    }
    list_each (struct group, group, &manager->groups, node)
        add_active(rows, manager, group);
    list_each (struct formation, formation, &manager->formations, node)
        add_forming(rows, formation);
    return rows;
}

json_t *manager_show_ended_groups(const struct manager *manager)
{
    json_t *rows = json_array();

    list_each (struct archive_entry, entry, &manager->archive.entries, node) {
        const struct summary *summary = &entry->summary;
        json_t *row = add_ended(rows, summary);

        put_number_if(row, "lasted_ms", summary->sealed_at,
                      (summary->ended_at - summary->sealed_at) / MILLISECOND);
        put_number(row, "age_s", (manager->clock.real - summary->ended_at) / SECOND);
        put_text(row, "reason", summary->failure.text);
    }
    return rows;
}
