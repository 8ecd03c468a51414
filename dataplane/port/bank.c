#include "dataplane/port/bank.h"

#include "dataplane/error.h"

static bool near(const struct pool_plan *set, const struct pool_plan *port)
{
    return set->node == port->node || set->node == NODE_ANY || port->node == NODE_ANY;
}

static bool any_dma(const struct bank *bank)
{
    for (unsigned i = 0; i < bank->count; i++)
        if (bank->plans[i].dma)
            return true;
    return false;
}

void bank_plan(struct bank *bank, const struct pool_plan *port)
{
    unsigned index = 0;

    /* The last set is kept for later. */
    while (index < RTE_MIN(bank->count, BANK_SETS - 2U) && !near(&bank->plans[index], port))
        index++;

    struct pool_plan *set = &bank->plans[index];
    if (index == bank->count)
        *set = (struct pool_plan){.workers = port->workers, .node = NODE_ANY, .number = bank->count++};
    if (set->node == NODE_ANY)
        set->node = port->node;
    set->mtu = RTE_MAX(set->mtu, port->mtu);
    set->held += port->held;
    set->dma |= port->dma;

    /* A NIC may be given a frame of any set to send. */
    for (unsigned i = 0; i < bank->count; i++)
        bank->plans[i].dma = any_dma(bank);
}

size_t bank_bytes(const struct bank *bank)
{
    size_t bytes = 0;

    for (unsigned i = 0; i < bank->count; i++)
        bytes += pools_bytes(&bank->plans[i]);
    return bytes;
}

bool bank_create(struct bank *bank, struct dataplane_error *error)
{
    for (unsigned i = 0; i < bank->count; i++)
        if (!pools_create(&bank->sets[i], &bank->plans[i], error))
            return false;
    return true;
}

/* For the largest MTU, so that no further set is ever needed. */
static const struct pools *add_set(struct bank *bank, const struct pool_plan *port,
                                   struct dataplane_error *error)
{
    struct pool_plan *plan = &bank->plans[bank->count];
    struct pools *set = &bank->sets[bank->count];

    *plan = *port;
    plan->mtu = LIMIT_MTU_MAX;
    plan->number = bank->count;
    plan->dma = any_dma(bank);
    if (!pools_create(set, plan, error)) {
        pools_destroy(set);
        error_set(error, "too little memory is left for buffers of an MTU of %u; restart the switch",
                  port->mtu);
        return NULL;
    }
    bank->count++;
    return set;
}

const struct pools *bank_choose(struct bank *bank, const struct pool_plan *port,
                                struct dataplane_error *error)
{
    const struct pools *far = NULL;

    for (unsigned i = 0; i < bank->count; i++) {
        if (bank->sets[i].capacity[POOL_FRAMES] < frame_capacity(port->mtu))
            continue;
        if (near(&bank->plans[i], port))
            return &bank->sets[i];
        far = &bank->sets[i];
    }
    return far ? far : add_set(bank, port, error);
}

unsigned bank_destroy(struct bank *bank)
{
    unsigned in_use = 0;

    for (unsigned i = 0; i < bank->count; i++)
        in_use += pools_destroy(&bank->sets[i]);
    return in_use;
}
