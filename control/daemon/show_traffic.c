/* The nouns of tribctl that say where packets went: drops, the workers' load and the traffic matrix. */
#include "control/common/row.h"
#include "control/daemon/answers.h"
#include "dataplane/clocks.h"
#include "dataplane/telemetry/telemetry.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A moment of dataplane_now(), in RFC 3339 and UTC. */
static struct phrase time_text(uint64_t moment)
{
    uint64_t ns = clock_wall_offset() + moment;
    struct phrase text = {""};
    struct tm parts;

    strftime(text.text, sizeof text.text, "%FT%T", gmtime_r(&(time_t){(time_t)(ns / SECOND)}, &parts));
    phrase_add(&text, ".%03uZ", (unsigned)(ns % SECOND / MILLISECOND));
    return text;
}

static void add_drop(json_t *rows, const struct port_drop_status *drop, bool web)
{
    json_t *row = add_row(rows);

    put_text(row, "reason", drop->name);
    put_text(row, "port", drop->port);
    put_number(row, "count", drop->count);
    put_text(row, "first", drop->first ? time_text(drop->first).text : NULL);
    put_text(row, "last", drop->last ? time_text(drop->last).text : NULL);
    put_text(row, "meaning", drop->meaning);
    put_text(row, "advice", drop->advice);
    put_text(row, "sample", web ? NULL : drop->sample);
    put_text(row, "header", web ? NULL : drop->header);
}

/* A row for each reason and port, and one without a port for a reason that has none. */
json_t *show_drop(const struct request *request)
{
    const struct daemon *daemon = request->daemon;
    json_t *rows = json_array();
    struct port_drop_status on_port;
    struct drop_status total;
    uint32_t cursor = 0;
    bool more = dataplane_port_drop_status(daemon->dataplane, &cursor, &on_port);

    for (unsigned i = 0; dataplane_drop_status(daemon->dataplane, i, &total); i++) {
        size_t before = json_array_size(rows);

        for (; more && strcmp(on_port.name, total.name) == 0;
             more = dataplane_port_drop_status(daemon->dataplane, &cursor, &on_port))
            add_drop(rows, &on_port, request->web);
        if (total.wire_reason >= 0)
            total.count += manager_drops(daemon->manager, (enum wire_drop)total.wire_reason);
        if (json_array_size(rows) == before)
            add_drop(rows,
                     &(struct port_drop_status){.name = total.name,
                                                .meaning = total.meaning,
                                                .advice = total.advice,
                                                .count = total.count},
                     request->web);
    }
    return rows;
}

json_t *show_lcore(const struct request *request)
{
    const struct daemon *daemon = request->daemon;
    json_t *rows = json_array();
    struct lcore_status lcore;

    for (unsigned i = 0; dataplane_lcore_status(daemon->dataplane, i, &lcore); i++) {
        json_t *row = add_row(rows);
        char *cpus = machine_cpu_text(&daemon->placement.workers[lcore.worker]);

        put_number(row, "lcore", lcore.lcore);
        put_number(row, "worker", lcore.worker);
        put_text(row, "cpus", cpus);
        json_object_set_new(row, "busy_percent", json_real((double)(unsigned)(lcore.busy_share * 1000) / 10));
        put_number(row, "busy_ms", lcore.busy_ns / MILLISECOND);
        put_number(row, "total_ms", lcore.total_ns / MILLISECOND);
        free(cpus);
    }
    return rows;
}

static void add_pair(json_t *rows, const struct matrix_pair *pair, bool known)
{
    json_t *row = add_row(rows);

    put_text(row, "source", known ? text_ip(pair->source).text : NULL);
    put_text(row, "destination", known ? text_ip(pair->destination).text : NULL);
    put_number(row, "bytes", pair->bytes);
    put_number(row, "packets", pair->packets);
    put_text(row, "port", pair->port);
    put_flag(row, "from_uplink", pair->from_uplink);
    put_flag(row, "with_switch", pair->with_switch);
}

static int by_bytes_falling(const void *first, const void *second)
{
    const struct matrix_pair *a = first, *b = second;

    return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

json_t *show_matrix(const struct request *request)
{
    size_t top = (size_t)argument_number(request->arguments, "top", 0);
    struct matrix_status matrix;

    if (!dataplane_matrix_status(request->daemon->dataplane, &matrix))
        return json_string("out of memory");
    if (top && matrix.count)
        qsort(matrix.pairs, matrix.count, sizeof *matrix.pairs, by_bytes_falling);

    json_t *rows = json_array();
    for (size_t i = 0; i < matrix.count && (!top || i < top); i++)
        add_pair(rows, &matrix.pairs[i], true);
    if (matrix.overflow_packets)
        add_pair(rows,
                 &(struct matrix_pair){.packets = matrix.overflow_packets, .bytes = matrix.overflow_bytes},
                 false);
    free(matrix.pairs);
    return rows;
}

json_t *clear_matrix(const struct request *request)
{
    return dataplane_matrix_clear(request->daemon->dataplane) ? json_array() : json_string("out of memory");
}
