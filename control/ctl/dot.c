/* The fabric in Graphviz's language. Nodes go by numbers, so that names occur only in labels. */
#include "control/common/row.h"
#include "control/ctl/topology.h"

/* Within a label, Graphviz reads both backslash escapes and HTML's entities. */
static void write_escaped(FILE *stream, const char *before, const char *text)
{
    char *shown = NULL;
    size_t length = 0;
    FILE *memory = *text ? open_memstream(&shown, &length) : NULL;

    if (!memory)
        return;
    text_write(memory, text);
    fclose(memory);
    fputs(before, stream);
    for (size_t i = 0; i < length; i++) {
        if (shown[i] == '"' || shown[i] == '\\')
            fputc('\\', stream);
        fputc(shown[i], stream);
        if (shown[i] == '&')
            fputs("amp;", stream);
    }
    free(shown);
}

static size_t switch_number(const json_t *fabric, const char *name)
{
    const json_t *switches = json_object_get(fabric, "switches");
    size_t number = 0;

    while (number < json_array_size(switches) && !row_says(json_array_get(switches, number), "name", name))
        number++;
    return number;
}

static json_int_t tier_of(const json_t *fabric, size_t number)
{
    return integer_in(json_array_get(json_object_get(fabric, "switches"), number), "tier");
}

static void write_switch(FILE *stream, size_t number, const json_t *row)
{
    fprintf(stream, "    s%zu [label=\"", number);
    write_escaped(stream, "", text_in(row, "name"));
    if (!row_says(row, "name", text_in(row, "address")))
        write_escaped(stream, "\\n", text_in(row, "address"));
    fputs(flag_in(row, "answered") ? "\", style=\"rounded,filled\", fillcolor=\"#dbeafe\"];\n"
                                   : "\\nno report\", style=\"rounded,dashed\"];\n",
          stream);
}

/* What lies at the end of a port that faces no switch: its hosts, or whatever spoke LLDP. */
static void write_edge_node(FILE *stream, size_t number, const json_t *link, const json_t *fabric)
{
    const char *between = "";
    size_t index;
    json_t *host;

    fprintf(stream, "    p%zu [label=\"", number);
    if (row_says(link, "peer_kind", "other")) {
        write_escaped(stream, "", *text_in(link, "peer") ? text_in(link, "peer") : "outside");
        between = "\\n";
    }
    json_array_foreach (json_object_get(fabric, "hosts"), index, host) {
        if (!row_says(host, "switch", text_in(link, "switch")) ||
            !row_says(host, "port", text_in(link, "port")))
            continue;
        write_escaped(stream, between, text_in(host, "name"));
        write_escaped(stream, *text_in(host, "name") ? " " : between,
                      text_in(host, *text_in(host, "address") ? "address" : "mac"));
        between = "\\n";
    }
    fputs(*between ? "\"];\n" : "\", shape=point];\n", stream);
}

static void write_link(FILE *stream, size_t number, const json_t *link, const json_t *fabric)
{
    const json_t *problems = json_object_get(link, "problems");
    bool forwards = row_says(link, "state", "forwarding");
    size_t near = switch_number(fabric, text_in(link, "switch"));

    if (row_says(link, "peer_kind", "switch")) {
        size_t far = switch_number(fabric, text_in(link, "peer"));
        bool climbs = tier_of(fabric, far) > tier_of(fabric, near);

        fprintf(stream, "    s%zu -- s%zu [%s", climbs ? far : near, climbs ? near : far,
                tier_of(fabric, far) == tier_of(fabric, near) ? "constraint=false, " : "");
    } else {
        write_edge_node(stream, number, link, fabric);
        fprintf(stream, "    s%zu -- p%zu [", near, number);
    }
    write_escaped(stream, "label=\"", *text_in(link, "port") ? text_in(link, "port") : "?");
    write_escaped(stream, " to ", text_in(link, "peer_port"));
    if (forwards)
        fprintf(stream, "\\ntx %s\\nrx %s", topology_rate(link, "tx_bps").text,
                topology_rate(link, "rx_bps").text);
    else
        write_escaped(stream, "\\n", text_in(link, "state"));
    for (size_t i = 0; i < json_array_size(problems); i++)
        if (json_is_string(json_array_get(problems, i)))
            write_escaped(stream, "\\n", json_string_value(json_array_get(problems, i)));
    fprintf(stream, "\"%s%s];\n", json_array_size(problems) ? ", color=red, fontcolor=red, penwidth=2" : "",
            forwards && !json_is_false(json_object_get(link, "connected")) ? "" : ", style=dashed");
}

void topology_write_dot(FILE *stream, const json_t *fabric)
{
    size_t index;
    json_t *row;

    fputs("graph fabric {\n"
          "    node [shape=box, fontname=Helvetica, fontsize=11];\n"
          "    edge [fontname=Helvetica, fontsize=8, color=gray40];\n",
          stream);
    json_array_foreach (json_object_get(fabric, "switches"), index, row)
        write_switch(stream, index, row);
    json_array_foreach (json_object_get(fabric, "links"), index, row)
        write_link(stream, index, row, fabric);
    fputs("}\n", stream);
}
