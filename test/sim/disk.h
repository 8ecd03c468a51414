/* A simulated state directory. Commits take time, may fail, and may or may not have reached the disk when
 * their switch crashes. */
#ifndef TEST_SIM_DISK_H
#define TEST_SIM_DISK_H

#include "dataplane/engine/space/journal.h"
#include "test/sim/switch.h"

struct sim_disk {
    uint64_t slowest; /* commit */
    double failure;   /* the chance that a commit finds the disk full */
    bool tight;       /* it has no room to grow */
    uint64_t commits;
    struct list records;
};

void disk_attach(struct sim_disk *disk, struct sim_switch *owner);
void disk_destroy(struct sim_disk *disk);

/* For switch.c. */
void disk_commit(void *context, struct batch *batch);
void disk_load(struct sim_switch *owner);

#endif
