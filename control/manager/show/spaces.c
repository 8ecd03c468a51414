/* Spaces and what is in them, as tribctl shows them. */
#include "control/manager/state.h"
#include "proto/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SURVEY_ROWS_MAX = 1000
};

bool manager_survey(struct manager *manager, enum survey_kind kind)
{
    unsigned room = kind == SURVEY_TOTALS ? 0 : SURVEY_ROWS_MAX;

    if (!manager_surveyed(manager))
        return false;
    list_each (struct hosted, hosted, &manager->hosting.hosted, node) {
        for (struct shelf *shelf = hosted->shelves; shelf < hosted->shelves + manager->config.workers;
             shelf++) {
            free(shelf->survey);
            shelf->survey = malloc(sizeof *shelf->survey + room * sizeof(struct survey_row));
            if (!shelf->survey)
                return false;
            *shelf->survey = (struct survey){.kind = kind, .room = room};
            shelf->surveying = true;
            shelf_post(manager, shelf, (struct mail){.kind = MAIL_SURVEY, .cells = shelf->survey});
        }
    }
    return true;
}

bool manager_surveyed(const struct manager *manager)
{
    list_each (struct hosted, hosted, &manager->hosting.hosted, node) {
        for (unsigned i = 0; i < manager->config.workers; i++) {
            if (hosted->shelves[i].surveying)
                return false;
        }
    }
    return true;
}

/* JSON's integers are signed here, so the upper half of the range is text. */
static json_t *number(uint64_t value)
{
    return value <= INT64_MAX ? json_integer((json_int_t)value) : json_sprintf("%" PRIu64, value);
}

/* A name is any bytes. One that is not text has those outside ASCII's printable range escaped. */
static json_t *name_of(const struct survey_row *row)
{
    char text[4 * SPACE_NAME_MAX + 1];
    json_t *plain =
        memchr(row->name, 0, row->name_size) ? NULL : json_stringn((const char *)row->name, row->name_size);
    size_t length = 0;

    if (plain)
        return plain;
    for (const uint8_t *byte = row->name; byte < row->name + row->name_size; byte++)
        length += snprintf(text + length, sizeof text - length,
                           *byte >= ' ' && *byte <= '~' && *byte != '\\' ? "%c" : "\\x%02x", *byte);
    return json_stringn(text, length);
}

static json_t *lock_details(const struct survey_row *row)
{
    char address[TEXT_ADDRESS_SIZE];
    bool held = row->lock.holders;

    return json_pack("{ss so so so ss? so}", "mode", row->lock.shared ? "shared" : "exclusive", "token",
                     held ? number(row->lock.token) : json_null(), "holders", number(row->lock.holders),
                     "waiters", number(row->lock.waiters), "holder",
                     held ? text_address(address, row->lock.ip, row->lock.udp_port) : NULL, "lease_left_ms",
                     held ? number(row->lock.lease_left_ms) : json_null());
}

static json_t *details(enum survey_kind kind, const struct survey_row *row)
{
    if (kind == SURVEY_LOCKS)
        return lock_details(row);
    if (kind == SURVEY_KEYS)
        return json_pack("{so so}", "size_bytes", number(row->key.size), "ttl_ms",
                         row->key.ttl_ms ? number(row->key.ttl_ms) : json_null());
    if (kind == SURVEY_SEQUENCES)
        return json_pack("{so so}", "last", number(row->sequence.last), "ceiling",
                         number(row->sequence.ceiling));
    return json_pack("{so so so so}", "last", number(row->sequence.last), "oldest",
                     row->sequence.oldest ? number(row->sequence.oldest) : json_null(), "history_bytes",
                     number(row->sequence.history_bytes), "subscribers", number(row->sequence.subscribers));
}

static int by_name(const void *left, const void *right)
{
    const struct survey_row *a = *(const struct survey_row *const *)left,
                            *b = *(const struct survey_row *const *)right;
    int order = memcmp(a->name, b->name, min_u64(a->name_size, b->name_size));

    return order ? order : a->name_size - b->name_size;
}

static void add_entries(json_t *rows, const struct manager *manager, const struct hosted *hosted,
                        enum survey_kind kind)
{
    const struct survey_row *found[SURVEY_ROWS_MAX];
    size_t count = 0, room = SURVEY_ROWS_MAX - json_array_size(rows);

    for (unsigned i = 0; i < manager->config.workers; i++) {
        const struct survey *survey = hosted->shelves[i].survey;

        for (unsigned row = 0; survey && row < survey->count && count < room; row++)
            found[count++] = &survey->rows[row];
    }
    qsort((void *)found, count, sizeof(struct survey_row *), by_name);
    for (size_t i = 0; i < count; i++) {
        json_t *row = json_pack("{ss ss so}", "tenant", hosted->tenant->config.name, "space",
                                hosted->config->name, "name", name_of(found[i]));

        json_object_update_new(row, details(kind, found[i]));
        json_array_append_new(rows, row);
    }
}

static struct survey_totals totals_of(const struct manager *manager, const struct hosted *hosted)
{
    struct survey_totals sum = {0};

    for (unsigned i = 0; hosted && i < manager->config.workers && hosted->shelves[i].survey; i++) {
        const struct survey_totals *part = &hosted->shelves[i].survey->totals;

        sum.keys += part->keys;
        sum.locks += part->locks;
        sum.waiters += part->waiters;
        sum.sequences += part->sequences;
        sum.topics += part->topics;
        sum.call_states += part->call_states;
        sum.requests += part->requests;
        sum.grace_ms = max_u64(sum.grace_ms, part->grace_ms);
    }
    return sum;
}

/* Without `hosted`, the row gives only the configuration. */
static json_t *space_row(const struct manager *manager, const struct space_config *space,
                         const struct hosted *hosted)
{
    struct survey_totals totals = totals_of(manager, hosted);
    char address[TEXT_ADDRESS_SIZE];
    const char *home = hosting_is_home(manager, space) ? manager->config.name
                       : space->home.ip ? text_address(address, space->home.ip, space->home.udp_port)
                                        : NULL;
    json_t *row = json_pack("{ss? ss ss? sb}", "tenant", hosted ? hosted->tenant->config.name : NULL, "name",
                            space->name, "home", home, "durable", space->durable);
    const struct {
        const char *key;
        uint64_t value;
    } counts[] = {{"clients", hosted ? hosted->clients : 0},
                  {"keys", totals.keys},
                  {"locks", totals.locks},
                  {"waiters", totals.waiters},
                  {"sequences", totals.sequences},
                  {"topics", totals.topics},
                  {"call_states", totals.call_states},
                  {"requests", totals.requests},
                  {"held_bytes", hosted ? hosted->held_bytes : 0},
                  {"grace_ms", totals.grace_ms}};

    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
        json_object_set_new(row, counts[i].key, hosted ? number(counts[i].value) : json_null());
    return row;
}

json_t *manager_show_survey(const struct manager *manager, enum survey_kind kind)
{
    const struct hosting *hosting = &manager->hosting;
    json_t *rows = json_array();

    for (unsigned i = 0; kind == SURVEY_TOTALS && i < hosting->space_count; i++)
        json_array_append_new(rows, space_row(manager, &hosting->spaces[i], NULL));
    list_each (struct hosted, hosted, &hosting->hosted, node) {
        if (kind == SURVEY_TOTALS)
            json_array_append_new(rows, space_row(manager, hosted->config, hosted));
        else
            add_entries(rows, manager, hosted, kind);
    }
    return rows;
}
