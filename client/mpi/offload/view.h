/* A buffer argument as the plain bytes that libtrib moves. Ranks may describe the same bytes by different
 * datatypes, so each packs and unpacks its own. One thread for each view. */
#ifndef CLIENT_MPI_OFFLOAD_VIEW_H
#define CLIENT_MPI_OFFLOAD_VIEW_H

#include "client/mpi/call.h"
#include "client/mpi/comm.h"

enum {
    EVERY_PEER = -1
};

/* All zero for an argument that means nothing on this rank. */
struct view {
    const struct side *side;
    int peer;           /* the rank that its one block goes to or comes from, or EVERY_PEER */
    int count;          /* of blocks */
    size_t size;        /* of the first block */
    size_t total;       /* of all blocks */
    char *data;         /* set by view_open(), like the rest */
    trib_block *blocks; /* NULL if they are of one size, and follow each other */
    bool packed;        /* `data` is a copy */
};

/* Finds the sizes. False if the argument is not valid. */
bool view_measure(struct view *view, const struct side *side, int peer, int ranks);

/* Finds the bytes where they lie, or makes room for a copy if they lie apart or `copy` asks for one. */
bool view_open(struct comm *comm, struct view *view, bool copy);
void view_close(struct view *view);

/* Copy the blocks from `first` up to `end` out of the application's buffer, or all into it, if need be. */
bool view_pack(struct comm *comm, const struct view *view, int first, int end);
bool view_unpack(struct comm *comm, const struct view *view);

/* One block of an open view, as a view that owns nothing. */
struct view view_part(const struct view *whole, int rank, int peer);

/* The block that goes to or comes from a rank. It is empty if there is none. */
static inline trib_block view_block(const struct view *view, int rank)
{
    if (view->peer != EVERY_PEER)
        return (trib_block){0, rank == view->peer ? view->size : 0};
    return view->blocks ? view->blocks[rank] : (trib_block){rank * view->size, view->size};
}

#endif
