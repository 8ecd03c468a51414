#include "control/topology/report.h"

#include "proto/codec.h"
#include "proto/text.h"

#include <stdlib.h>
#include <string.h>

static size_t size_with(unsigned neighbours)
{
    return sizeof(struct report) + neighbours * sizeof(struct report_neighbour);
}

struct report *report_create(void)
{
    return calloc(1, size_with(REPORT_NEIGHBOURS));
}

static unsigned severity(const char *condition)
{
    return !*condition ? 0 : strcmp(condition, "good") == 0 ? 1 : strcmp(condition, "lossy") == 0 ? 2 : 3;
}

void report_port_worsen(struct report_port *port, const char *condition, uint16_t loss)
{
    if (severity(condition) > severity(port->condition))
        text_format(port->condition, sizeof port->condition, "%s", condition);
    if (loss > port->loss)
        port->loss = loss;
}

static void port_fields(struct codec *codec, struct report_port *port)
{
    codec_text(codec, port->name, sizeof port->name);
    codec_text(codec, port->state, sizeof port->state);
    codec_u16(codec, &port->mtu);
    codec_u16(codec, &port->vlan);
    codec_u8(codec, &port->outside);
    codec_u8(codec, &port->socket);
    codec_u64(codec, &port->rx_bps);
    codec_u64(codec, &port->tx_bps);
    codec_text(codec, port->condition, sizeof port->condition);
    codec_count(codec, &port->loss, REPORT_LOSS_ALL);
    codec_require(codec, port->rx_bps <= INT64_MAX && port->tx_bps <= INT64_MAX);
}

static void neighbour_fields(struct codec *codec, struct report *report, unsigned index)
{
    struct report_neighbour *neighbour = &report->neighbours[index];

    codec_u8(codec, &neighbour->port);
    codec_u8(codec, &neighbour->kind);
    codec_u8(codec, &neighbour->facts);
    codec_u16(codec, &neighbour->mtu);
    codec_u32(codec, &neighbour->ip);
    codec_u32(codec, &neighbour->silent_s);
    codec_u64(codec, &neighbour->mac);
    codec_text(codec, neighbour->name, sizeof neighbour->name);
    codec_text(codec, neighbour->far_port, sizeof neighbour->far_port);
    codec_require(codec, neighbour->port < report->port_count && neighbour->kind < NEIGHBOUR_KINDS);
    if (!(neighbour->facts & FACT_PARENT))
        return;
    codec_require(codec, index < LIMIT_PARENTS && neighbour->kind == NEIGHBOUR_SWITCH);
    if (!codec->broken)
        codec_text(codec, report->refusals[index], sizeof *report->refusals);
}

static void fields(struct codec *codec, struct report *report)
{
    codec_text(codec, report->name, sizeof report->name);
    codec_u32(codec, &report->ip);
    codec_u32(codec, &report->left_out);
    codec_count(codec, &report->port_count, DATAPLANE_PORTS);
    for (unsigned i = 0; i < report->port_count; i++)
        port_fields(codec, &report->ports[i]);
    codec_count(codec, &report->neighbour_count, REPORT_NEIGHBOURS);
    for (unsigned i = 0; i < report->neighbour_count; i++)
        neighbour_fields(codec, report, i);
    codec_require(codec, report->name[0]);
}

size_t report_write(struct report *report, uint8_t out[REPORT_SIZE_MAX])
{
    for (;;) {
        struct codec codec = {.output = out, .size = REPORT_SIZE_MAX};
        unsigned step = report->neighbour_count / 64 + 1;

        fields(&codec, report);
        if (!codec.broken || !report->neighbour_count)
            return codec.used;
        report->neighbour_count -= step;
        report->left_out += step;
    }
}

struct report *report_read(const uint8_t *data, size_t length)
{
    struct codec codec = {.input = data, .size = length};
    struct report *report = report_create();

    if (!report)
        return NULL;
    fields(&codec, report);

    struct report *fitted = codec.broken ? NULL : realloc(report, size_with(report->neighbour_count));
    if (!fitted)
        free(report);
    return fitted;
}
