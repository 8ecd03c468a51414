/* A collective that moves bytes, ready to run. One thread for each communicator. */
#ifndef CLIENT_MPI_OFFLOAD_MOVEMENT_H
#define CLIENT_MPI_OFFLOAD_MOVEMENT_H

#include "client/mpi/offload/view.h"

struct movement {
    enum kind kind;
    int root;
    struct view send, receive;
};

/* Straight on the communicator's group, whose ranks the views and the root must then count. */
bool movement_on_switch(struct comm *comm, const struct movement *movement);

/* Through each host's segment and leader. */
bool movement_shared(struct comm *comm, const struct movement *movement);

#endif
