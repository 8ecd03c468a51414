#include "dataplane/admin/addresses.h"

#include "dataplane/port/headers.h"
#include "dataplane/state.h"

void addresses_hear(struct dataplane *dataplane, unsigned slot, struct address sender)
{
    struct address *all = dataplane->slots[slot].addresses, *place = all;

    /* What lies behind another switch is that switch's to tell. */
    if (mac_is_switch(sender.mac) || lldp_has_tributary(&dataplane->slots[slot].neighbours))
        return;
    for (unsigned i = 0; i < ADDRESSES_PER_PORT && place->ip != sender.ip; i++)
        if (all[i].ip == sender.ip || all[i].heard < place->heard)
            place = &all[i];
    *place = sender;
}

bool addresses_next(const struct dataplane *dataplane, unsigned *cursor, struct address_status *status)
{
    for (; *cursor < DATAPLANE_PORTS * ADDRESSES_PER_PORT; ++*cursor) {
        const struct slot *slot = &dataplane->slots[*cursor / ADDRESSES_PER_PORT];
        const struct address *address = &slot->addresses[*cursor % ADDRESSES_PER_PORT];

        if (slot->config && slot->up_since && address->ip && address->heard >= slot->up_since) {
            *status = (struct address_status){slot->config->name, *address};
            ++*cursor;
            return true;
        }
    }
    return false;
}

const char *addresses_port_of(const struct dataplane *dataplane, const struct peer *peer)
{
    return dataplane->slots[peer->port].last_name;
}
