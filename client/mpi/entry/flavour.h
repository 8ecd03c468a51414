/* Handles and constants differ between MPI libraries, so this library fits only the one it was built for. */
#ifndef CLIENT_MPI_ENTRY_FLAVOUR_H
#define CLIENT_MPI_ENTRY_FLAVOUR_H

/* Ends the process with an explanation if it has loaded another MPI. It also runs before main(). */
void flavour_check(void);

#endif
