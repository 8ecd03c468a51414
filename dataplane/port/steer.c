#include "dataplane/port/steer.h"

#include <rte_errno.h>

/* rte_flow_validate() is no guide: the tap driver passes rules there that the kernel then refuses. */
static struct rte_flow *create_rule(const struct steering *steering, const struct dataplane_config *config,
                                    unsigned shard, struct rte_flow_error *error)
{
    const struct rte_flow_attr attributes = {.ingress = 1};
    const struct rte_flow_item_ipv4 ip = {.hdr.dst_addr = rte_cpu_to_be_32(config->ip)};
    const struct rte_flow_item_ipv4 ip_mask = {.hdr.dst_addr = UINT32_MAX};
    const struct rte_flow_item_udp udp = {.hdr.dst_port =
                                              rte_cpu_to_be_16((uint16_t)(config->udp_port + 1 + shard))};
    const struct rte_flow_item_udp udp_mask = {.hdr.dst_port = UINT16_MAX};
    const struct rte_flow_item pattern[] = {
        {.type = RTE_FLOW_ITEM_TYPE_ETH},
        {.type = RTE_FLOW_ITEM_TYPE_IPV4, .spec = &ip, .mask = &ip_mask},
        {.type = RTE_FLOW_ITEM_TYPE_UDP, .spec = &udp, .mask = &udp_mask},
        {.type = RTE_FLOW_ITEM_TYPE_END},
    };
    const struct rte_flow_action_queue queue = {.index = (uint16_t)(shard % config->workers)};
    const struct rte_flow_action actions[] = {
        {.type = RTE_FLOW_ACTION_TYPE_QUEUE, .conf = &queue},
        {.type = RTE_FLOW_ACTION_TYPE_END},
    };

    return steering->calls->create(steering->ethdev, &attributes, pattern, actions, error);
}

bool steering_install(struct steering *steering, const struct dataplane_config *config, char *reason,
                      size_t reason_size)
{
    for (unsigned shard = 0; shard < LIMIT_SHARDS; shard++) {
        struct rte_flow_error error = {0};
        struct rte_flow *rule = create_rule(steering, config, shard, &error);

        if (!rule) {
            snprintf(reason, reason_size, "rte_flow refused rule %u of %d: %s", shard + 1, LIMIT_SHARDS,
                     error.message ? error.message : rte_strerror(rte_errno));
            steering_remove(steering);
            return false;
        }
        steering->rules[steering->rule_count++] = rule;
    }
    snprintf(reason, reason_size, "the port took all %d rules", LIMIT_SHARDS);
    return true;
}

void steering_remove(struct steering *steering)
{
    struct rte_flow_error error;

    while (steering->rule_count)
        steering->calls->destroy(steering->ethdev, steering->rules[--steering->rule_count], &error);
}
