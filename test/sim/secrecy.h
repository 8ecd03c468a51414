/* A world in which the default tenant requires encryption, and a watcher on every link that holds it to that.
 */
#ifndef TEST_SIM_SECRECY_H
#define TEST_SIM_SECRECY_H

#include "control/manager/manager.h"
#include "proto/handshake.h"
#include "test/sim/world.h"

void secrecy_begin(struct world *world);
void secrecy_end(struct world *world);

/* These three do nothing in a world without it. */
void secrecy_configure(const struct world *world, struct manager_config *config);
struct access_terms secrecy_terms(const struct world *world);
/* Requires that nothing of a connection leaves in the clear, or under a nonce that has been used. */
void secrecy_watch(const struct node *from, const struct peer *to, const struct outgoing *burst,
                   unsigned count);

#endif
