#include "dataplane/port/frame.h"

#include "dataplane/error.h"

#include <rte_errno.h>
#include <rte_mbuf_dyn.h>

enum {
    MBUF_OVERHEAD = FRAME_BUFFER_OFFSET + RTE_PKTMBUF_HEADROOM,
    MEMPOOL_OVERHEAD = 384, /* an object's header, padding and ring slot */
    DMA_PAGE = 4096,
};

_Static_assert(sizeof(struct offload) <= FRAME_PRIVATE_SIZE, "an offload lives in its mbuf's private area");

struct pool_shape {
    const char *name;
    unsigned capacity, count, cache;
};

static struct pool_shape shape_of(const struct pool_plan *plan, enum pool_kind kind)
{
    const struct pool_shape shapes[POOL_KIND_COUNT] = {
        [POOL_FRAMES] = {"frames", frame_capacity(plan->mtu), 4096 + 2048 * plan->workers + plan->held, 256},
        [POOL_HEADERS] = {"headers", 128, 2048 * plan->workers + plan->held, 256},
        [POOL_BATCHES] = {"batches", FRAME_BATCH_MAX, 128 * plan->workers, 8},
    };

    return shapes[kind];
}

size_t pools_bytes(const struct pool_plan *plan)
{
    size_t bytes = 0;

    for (enum pool_kind kind = 0; kind < POOL_KIND_COUNT; kind++) {
        struct pool_shape shape = shape_of(plan, kind);
        size_t each = MBUF_OVERHEAD + MEMPOOL_OVERHEAD + shape.capacity;

        /* Without hugepages, a buffer that a device writes to gets pages of its own. */
        bytes += shape.count * (plan->dma && each > DMA_PAGE / 2 ? RTE_ALIGN_CEIL(each, DMA_PAGE) : each);
    }
    return bytes;
}

/* Not rte_pktmbuf_pool_create(), which can make neither buffers over 64 KB nor ones that straddle pages. */
static struct rte_mempool *create_on(const struct pool_shape *shape, bool dma, int socket)
{
    struct rte_pktmbuf_pool_private layout = {
        .mbuf_data_room_size =
            (uint16_t)RTE_MIN(RTE_PKTMBUF_HEADROOM + shape->capacity, (unsigned)UINT16_MAX),
        .mbuf_priv_size = FRAME_PRIVATE_SIZE,
    };

    return rte_mempool_create(shape->name, shape->count, MBUF_OVERHEAD + shape->capacity, shape->cache,
                              sizeof layout, rte_pktmbuf_pool_init, &layout, rte_pktmbuf_init, NULL, socket,
                              dma ? 0 : RTE_MEMPOOL_F_NO_IOVA_CONTIG);
}

/* Far memory is better than none. */
static struct rte_mempool *create_pool(const struct pool_shape *shape, bool dma, int node)
{
    struct rte_mempool *pool = node == NODE_ANY ? NULL : create_on(shape, dma, node);

    return pool ? pool : create_on(shape, dma, SOCKET_ID_ANY);
}

struct rte_mempool *pool_create_private(const char *name, unsigned count, unsigned capacity, int node)
{
    return create_pool(&(struct pool_shape){name, capacity, count, 256}, false, node);
}

bool pools_create(struct pools *pools, const struct pool_plan *plan, struct dataplane_error *error)
{
    static const struct rte_mbuf_dynflag flag = {.name = "tributary_offloaded"};
    char name[RTE_MEMPOOL_NAMESIZE];

    if (rte_mbuf_dynflag_register_bitnum(&flag, (unsigned)__builtin_ctzll(FRAME_OFFLOADED)) < 0)
        return error_set(error, "cannot reserve an mbuf flag: %s", rte_strerror(rte_errno));
    for (enum pool_kind kind = 0; kind < POOL_KIND_COUNT; kind++) {
        struct pool_shape shape = shape_of(plan, kind);

        if (plan->number) {
            snprintf(name, sizeof name, "%s%u", shape.name, plan->number);
            shape.name = name;
        }
        pools->capacity[kind] = shape.capacity;
        pools->of[kind] = create_pool(&shape, plan->dma && kind != POOL_BATCHES, plan->node);
        if (!pools->of[kind])
            return error_set(
                error,
                "cannot make %zu MiB of packet buffers: %s. Free memory or reserve more hugepages, or "
                "use fewer workers or a smaller MTU",
                pools_bytes(plan) >> 20, rte_strerror(rte_errno));
    }
    return true;
}

bool pools_status(const struct pools *pools, unsigned index, struct mbuf_status *status)
{
    if (index >= POOL_KIND_COUNT)
        return false;
    *status = (struct mbuf_status){
        .name = pools->of[index]->name,
        .buffer_bytes = pools->capacity[index],
        .total = pools->of[index]->size,
        .in_use = rte_mempool_in_use_count(pools->of[index]),
    };
    return true;
}

unsigned pools_destroy(struct pools *pools)
{
    unsigned in_use = 0;

    for (enum pool_kind kind = 0; kind < POOL_KIND_COUNT; kind++) {
        if (pools->of[kind])
            in_use += rte_mempool_in_use_count(pools->of[kind]);
        rte_mempool_free(pools->of[kind]);
        pools->of[kind] = NULL;
    }
    return in_use;
}
