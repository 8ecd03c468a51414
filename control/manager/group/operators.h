/* The programs' operators that a group names: whether this switch has them, and keeping them loaded for as
 * long as a worker may call them. Control thread only. */
#ifndef CONTROL_MANAGER_GROUP_OPERATORS_H
#define CONTROL_MANAGER_GROUP_OPERATORS_H

#include "proto/message.h"

struct manager;
struct program_hold;

struct operator_holds {
    struct program_hold *each[OPERATORS_MAX];
};

/* The refusal is worded to follow the switch's name. */
bool operators_admit(const struct manager *manager, const struct seal *seal, struct failure *refusal);

/* The recipe of a seal that was admitted, with this switch's code. */
struct recipe operators_bind(const struct manager *manager, const struct seal *seal);

/* For zeroed `holds`, which must be released whatever it returns. False if one is missing or memory is short.
 */
bool operators_hold(struct manager *manager, const struct group_key *key, const struct operator_set *wanted,
                    struct operator_holds *holds);
void operators_release(struct operator_holds *holds);

#endif
