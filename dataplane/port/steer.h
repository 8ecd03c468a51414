/* The rte_flow rules that send each shard's UDP port, and what programs match, to the right worker's queue.
 * Control thread only. */
#ifndef DATAPLANE_PORT_STEER_H
#define DATAPLANE_PORT_STEER_H

#include "dataplane/dataplane.h"

#include <rte_flow.h>

/* rte_flow's own calls, or a test's. */
struct flow_calls {
    struct rte_flow *(*create)(uint16_t ethdev, const struct rte_flow_attr *attributes,
                               const struct rte_flow_item *pattern, const struct rte_flow_action *actions,
                               struct rte_flow_error *error);
    int (*destroy)(uint16_t ethdev, struct rte_flow *rule, struct rte_flow_error *error);
};

enum {
    STEERING_TARGETS = 64 /* programs' matches beyond these are steered in software */
};

struct steering_target {
    uint32_t ip; /* 0: any */
    uint16_t udp_port, queue;
};

struct steering {
    const struct flow_calls *calls;
    uint16_t ethdev;
    unsigned rule_count;
    struct rte_flow *rules[LIMIT_SHARDS];
    unsigned target_count;
    struct steering_target targets[STEERING_TARGETS];
    struct rte_flow *target_rules[STEERING_TARGETS]; /* NULL where the port refused */
};

/* Installs all of the rules or none, and says what happened in `reason`. Set `calls` and `ethdev` first. */
bool steering_install(struct steering *steering, const struct dataplane_config *config, char *reason,
                      size_t reason_size);
void steering_remove(struct steering *steering);

/* After steering_install(): makes the programs' rules those of `targets`, as far as the port takes them. */
void steering_follow(struct steering *steering, const struct steering_target *targets, unsigned count,
                     char *reason, size_t reason_size);

#endif
