#include "dataplane/port/steer.h"

#include <rte_errno.h>

#define TOOK_ALL "the port took all %d rules"

/* rte_flow_validate() is no guide: the tap driver passes rules there that the kernel then refuses. */
static struct rte_flow *create_rule(const struct steering *steering, struct steering_target target,
                                    struct rte_flow_error *error)
{
    const struct rte_flow_attr attributes = {.ingress = 1};
    const struct rte_flow_item_ipv4 ip = {.hdr.dst_addr = rte_cpu_to_be_32(target.ip)};
    const struct rte_flow_item_ipv4 ip_mask = {.hdr.dst_addr = target.ip ? UINT32_MAX : 0};
    const struct rte_flow_item_udp udp = {.hdr.dst_port = rte_cpu_to_be_16(target.udp_port)};
    const struct rte_flow_item_udp udp_mask = {.hdr.dst_port = UINT16_MAX};
    const struct rte_flow_item pattern[] = {
        {.type = RTE_FLOW_ITEM_TYPE_ETH},
        {.type = RTE_FLOW_ITEM_TYPE_IPV4, .spec = &ip, .mask = &ip_mask},
        {.type = RTE_FLOW_ITEM_TYPE_UDP, .spec = &udp, .mask = &udp_mask},
        {.type = RTE_FLOW_ITEM_TYPE_END},
    };
    const struct rte_flow_action_queue queue = {.index = target.queue};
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
        struct steering_target target = {config->ip, (uint16_t)(config->udp_port + 1 + shard),
                                         (uint16_t)(shard % config->workers)};
        struct rte_flow *rule = create_rule(steering, target, &error);

        if (!rule) {
            snprintf(reason, reason_size, "rte_flow refused rule %u of %d: %s", shard + 1, LIMIT_SHARDS,
                     error.message ? error.message : rte_strerror(rte_errno));
            steering_remove(steering);
            return false;
        }
        steering->rules[steering->rule_count++] = rule;
    }
    snprintf(reason, reason_size, TOOK_ALL, LIMIT_SHARDS);
    return true;
}

static bool is_among(struct steering_target target, const struct steering_target *targets, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (targets[i].ip == target.ip && targets[i].udp_port == target.udp_port &&
            targets[i].queue == target.queue)
            return true;
    return false;
}

static void keep_only(struct steering *steering, const struct steering_target *targets, unsigned count)
{
    struct rte_flow_error error;

    for (unsigned i = steering->target_count; i--;) {
        if (is_among(steering->targets[i], targets, count))
            continue;
        if (steering->target_rules[i])
            steering->calls->destroy(steering->ethdev, steering->target_rules[i], &error);
        steering->targets[i] = steering->targets[--steering->target_count];
        steering->target_rules[i] = steering->target_rules[steering->target_count];
    }
}

/* Rules that stay are left alone, since their datagrams would change queues and could overtake each other. */
void steering_follow(struct steering *steering, const struct steering_target *targets, unsigned count,
                     char *reason, size_t reason_size)
{
    struct rte_flow_error error;
    unsigned taken = 0;

    keep_only(steering, targets, count);
    for (unsigned i = 0; i < count && steering->target_count < STEERING_TARGETS; i++) {
        if (is_among(targets[i], steering->targets, steering->target_count))
            continue;
        steering->targets[steering->target_count] = targets[i];
        steering->target_rules[steering->target_count++] = create_rule(steering, targets[i], &error);
    }
    for (unsigned i = 0; i < steering->target_count; i++)
        taken += steering->target_rules[i] != NULL;
    if (count)
        snprintf(reason, reason_size, TOOK_ALL ", and %u of %u for programs", LIMIT_SHARDS, taken, count);
    else
        snprintf(reason, reason_size, TOOK_ALL, LIMIT_SHARDS);
}

void steering_remove(struct steering *steering)
{
    struct rte_flow_error error;

    keep_only(steering, NULL, 0);
    while (steering->rule_count)
        steering->calls->destroy(steering->ethdev, steering->rules[--steering->rule_count], &error);
}
