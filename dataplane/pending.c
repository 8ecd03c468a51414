/* What dataplane.h declares and the dataplane cannot do yet. Each refuses. */
#include "dataplane/error.h"
#include "dataplane/port/drivers.h"

static bool refuse(const struct dataplane_config *config, const struct port_config *port,
                   struct port_plan *plan, struct dataplane_error *error)
{
    (void)config;
    (void)plan;
    return error_set(error, "ports of kind %s are not implemented", port_kind_name(port->kind));
}

const struct port_driver DRIVER_AF_XDP = {.check = refuse};
const struct port_driver DRIVER_MEMIF = {.check = refuse};
const struct port_driver DRIVER_HOST = {.check = refuse};

int dataplane_port_node(const struct port_config *port)
{
    (void)port;
    return NODE_ANY;
}

bool dataplane_reconfigure(struct dataplane *dataplane, const struct dataplane_config *config,
                           struct dataplane_error *error)
{
    (void)dataplane;
    (void)config;
    return error_set(error, "reconfiguring the dataplane is not implemented");
}

bool dataplane_neighbour_status(const struct dataplane *dataplane, unsigned index,
                                struct neighbour_status *status)
{
    (void)dataplane;
    (void)index;
    (void)status;
    return false;
}
