/* The file that TRIB_MPI_MATRIX names. Every rank makes both calls, within MPI_Init and MPI_Finalize. */
#ifndef CLIENT_MPI_MATRIX_MATRIX_H
#define CLIENT_MPI_MATRIX_MATRIX_H

#include <stdbool.h>

/* Starts counting if any rank has the variable. False, on all ranks, if the file cannot be written. */
bool matrix_start(void);

void matrix_finish(void);

#endif
