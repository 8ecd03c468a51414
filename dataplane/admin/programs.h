/* The dataplane's part in loading and unloading programs, for struct manager_env. Control thread only, and
 * not from within a handler. */
#ifndef DATAPLANE_ADMIN_PROGRAMS_H
#define DATAPLANE_ADMIN_PROGRAMS_H

#include "dataplane/dataplane.h"
#include "dataplane/engine/program.h"

struct program_table *dataplane_programs(struct dataplane *dataplane);

/* Has its worker run a program's transparent handler and timer, if it has either. */
void dataplane_attach(struct dataplane *dataplane, struct program *program);

/* Has it flush the program and let go. Returns when every worker has finished the turn that it was in. */
void dataplane_detach(struct dataplane *dataplane, struct program *program);

#endif
