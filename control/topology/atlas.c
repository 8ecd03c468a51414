#include "control/topology/atlas.h"

#include <stdlib.h>
#include <string.h>

/* Where the report of this name is, or belongs. */
static unsigned place_of(const struct atlas *atlas, const char *name)
{
    unsigned low = 0, high = atlas->count;

    while (low < high) {
        unsigned middle = (low + high) / 2;

        if (strverscmp(atlas->reports[middle]->name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct report *named(const struct atlas *atlas, const char *name)
{
    unsigned place = place_of(atlas, name);

    return place < atlas->count && strcmp(atlas->reports[place]->name, name) == 0 ? atlas->reports[place]
                                                                                  : NULL;
}

bool atlas_add(struct atlas *atlas, const uint8_t *data, size_t length)
{
    struct report *report = atlas->count < ATLAS_SWITCHES ? report_read(data, length) : NULL;

    if (!report || named(atlas, report->name)) {
        free(report);
        return false;
    }

    unsigned place = place_of(atlas, report->name);
    for (unsigned i = atlas->count++; i > place; i--)
        atlas->reports[i] = atlas->reports[i - 1];
    atlas->reports[place] = report;
    if (!atlas->awaited)
        atlas->awaited = json_object();
    json_object_del(atlas->awaited, report->name);
    report_each_neighbour (neighbour, report)
        if (neighbour_is_linked_switch(neighbour) && !named(atlas, neighbour->name))
            json_object_set_new(atlas->awaited, neighbour->name, json_null());
    return true;
}

void atlas_clear(struct atlas *atlas)
{
    while (atlas->count)
        free(atlas->reports[--atlas->count]);
    json_decref(atlas->awaited);
    atlas->awaited = NULL;
}

/* Only a connection vouches for a name. Switches on sockets may share an address. */
static struct report *report_of(const struct atlas *atlas, const struct report *report,
                                const struct report_neighbour *neighbour)
{
    if (neighbour->facts & FACT_CONNECTED || report->ports[neighbour->port].socket)
        return named(atlas, neighbour->name);
    for (unsigned i = 0; i < atlas->count; i++)
        if (atlas->reports[i]->ip == neighbour->ip)
            return atlas->reports[i];
    return NULL;
}

struct far_end atlas_far_end(const struct atlas *atlas, const struct report *report,
                             const struct report_neighbour *neighbour)
{
    struct report *far = neighbour->kind == NEIGHBOUR_SWITCH ? report_of(atlas, report, neighbour) : NULL;

    if (!far)
        return (struct far_end){0};
    for (unsigned i = 0; i < far->port_count && neighbour->facts & FACT_LLDP; i++)
        if (strcmp(far->ports[i].name, neighbour->far_port) == 0)
            return (struct far_end){far, &far->ports[i]};
    report_each_neighbour (back, far) {
        if (neighbour_is_linked_switch(neighbour) && neighbour_is_linked_switch(back) &&
            (back->facts ^ neighbour->facts) & FACT_PARENT && strcmp(back->name, report->name) == 0)
            return (struct far_end){far, &far->ports[back->port]};
    }
    return (struct far_end){far, NULL};
}

struct phrase atlas_ip_text(uint32_t ip)
{
    return ip ? text_ip(ip) : (struct phrase){""};
}

struct phrase atlas_mac_text(uint64_t mac)
{
    return mac ? text_mac(mac) : (struct phrase){""};
}

struct phrase atlas_name(const struct atlas *atlas, const struct report *report,
                         const struct report_neighbour *neighbour)
{
    const struct report *far =
        neighbour->kind == NEIGHBOUR_SWITCH ? report_of(atlas, report, neighbour) : NULL;

    if (far || neighbour->name[0])
        return phrase_of("%s", far ? far->name : neighbour->name);
    if (neighbour->ip || neighbour->mac)
        return neighbour->ip ? atlas_ip_text(neighbour->ip) : atlas_mac_text(neighbour->mac);
    return phrase_of("(unnamed)");
}

const struct report_neighbour *atlas_usurper(const struct report *report,
                                             const struct report_neighbour *parent)
{
    const struct report_neighbour *found = NULL;

    if (!(parent->facts & FACT_PARENT) || parent->facts & (FACT_CONNECTED | FACT_LLDP))
        return NULL;
    report_each_neighbour (other, report) {
        if (other->port != parent->port)
            continue;
        if (other->facts & FACT_PARENT && other->facts & (FACT_CONNECTED | FACT_LLDP))
            return NULL; /* the cable serves another parent, so it is in its place */
        if (other->facts & FACT_LLDP && !found)
            found = other;
    }
    return found;
}

bool atlas_is_uplink(const struct report *report, unsigned port)
{
    report_each_neighbour (neighbour, report)
        if (neighbour->facts & FACT_PARENT && neighbour->port == port)
            return true;
    return false;
}
