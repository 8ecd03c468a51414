/* Between a member, which has the operations, and its lanes, which move their chunks. */
#ifndef PROTO_COLLECTIVE_LANE_H
#define PROTO_COLLECTIVE_LANE_H

#include "proto/member.h"

void lane_open(struct lane *lane, struct path *path, uint32_t stream, uint64_t start);
void lane_close(struct lane *lane);

/* Gives the operation's stage the lane's next offsets. It must be the member's last operation. */
void lane_extend(struct lane *lane, struct operation *operation);

/* Tells the switch how far it has come and how far it will go. */
void lane_announce(struct lane *lane);

/* Copies the stage's inputs that are not stable yet. False if memory ran out. */
bool lane_keep_unstable(struct lane *lane, const struct operation *operation);

/* Makes what is stable before `end` spare. */
void lane_release(struct lane *lane, uint64_t end);
void lanes_free_spares(struct member *member);

/* member.c: a lane's mark may have risen. */
void member_advance(struct member *member);

#endif
