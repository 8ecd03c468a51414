/* The configuration that `tribd --init` prints. Looking and deciding are apart, so that tests can describe
 * machines. Control thread only. */
#ifndef CONTROL_CONFIG_DRAFT_H
#define CONTROL_CONFIG_DRAFT_H

#include "control/config/machine.h"
#include "control/config/nics.h"

struct inventory {
    char host_name[LIMIT_NAME + 1];
    struct machine machine;
    cpu_set_t cores; /* one usable CPU of each core */
    struct nics nics;
};

/* As nics_inspect(). */
bool draft_inspect(struct inventory *inventory);

/* Returns the number of NICs that became ports. */
unsigned draft_write(FILE *out, const struct inventory *inventory);

#endif
