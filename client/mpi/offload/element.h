/* MPI's datatypes and operators as libtrib's. Any thread. */
#ifndef CLIENT_MPI_OFFLOAD_ELEMENT_H
#define CLIENT_MPI_OFFLOAD_ELEMENT_H

#include "client/mpi/kind.h"
#include "trib.h"

#include <mpi.h>

struct element {
    trib_type type;
    trib_op op;
    size_t size;  /* of one of libtrib's elements in memory */
    size_t parts; /* how many of those make one of MPI's: 2 for a complex number */
    size_t value; /* the bytes before a pair's padding or index; 0 unless it has padding */
};

/* OUTCOME_OFFLOADED, or why the switch cannot make this reduction. */
enum outcome element_find(MPI_Datatype type, MPI_Op op, struct element *element);

/* Copies padded pairs. The padding may be another field of the application's, or lie beyond its buffer. */
void element_copy_pairs(const struct element *element, char *to, const char *from, size_t count);

#endif
