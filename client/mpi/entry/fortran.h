/* What the Fortran entry points share: their names, and the conversion of their arguments. Any thread. */
#ifndef CLIENT_MPI_ENTRY_FORTRAN_H
#define CLIENT_MPI_ENTRY_FORTRAN_H

#include "client/mpi/call.h"

#define ALIAS(function, name) EXPORT extern __typeof__(function)(name) __attribute__((alias(#function)))

#ifdef OPEN_MPI
/* Compilers differ in how they spell a procedure's name. */
#define NAMES(name, NAME)           \
    ALIAS(name, mpi_##name);        \
    ALIAS(name, mpi_##name##_);     \
    ALIAS(name, mpi_##name##__);    \
    ALIAS(name, mpi_##name##_f08_); \
    ALIAS(name, MPI_##NAME)
#else
#define NAMES(name, NAME) ALIAS(name, mpi_##name##_f08_)
#endif

typedef const MPI_Fint *In;
typedef MPI_Fint *Out;

static inline void give(Out error, int result)
{
    if (error)
        *error = result;
}

#ifdef OPEN_MPI
#define COMM(handle) PMPI_Comm_f2c(*(handle))
#define TYPE(handle) PMPI_Type_f2c(*(handle))
#define OP(handle) PMPI_Op_f2c(*(handle))

/* Fortran's MPI_IN_PLACE and MPI_BOTTOM are variables, known by their addresses. Open MPI defines each in the
 * one spelling of its own compiler. */
#define SPELLINGS(name, NAME)                                                                           \
    EXPORT extern int(name) __attribute__((weak)), name##_ __attribute__((weak)),                       \
        name##__ __attribute__((weak)), (NAME) __attribute__((weak));                                   \
    static inline bool is_##name(const void *address)                                                   \
    {                                                                                                   \
        return address == &(name) || address == &name##_ || address == &name##__ || address == &(NAME); \
    }
SPELLINGS(mpi_fortran_in_place, MPI_FORTRAN_IN_PLACE)
SPELLINGS(mpi_fortran_bottom, MPI_FORTRAN_BOTTOM)

static inline void *buffer(void *address)
{
    if (!address || is_mpi_fortran_bottom(address))
        return MPI_BOTTOM;
    return is_mpi_fortran_in_place(address) ? MPI_IN_PLACE : address;
}
#endif

#endif
