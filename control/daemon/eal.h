/* Starts and stops DPDK's environment with arguments derived from the configuration. Every EAL call of
 * the control plane is here, so a newer DPDK's renamings touch one file. Control thread only. */
#ifndef CONTROL_DAEMON_EAL_H
#define CONTROL_DAEMON_EAL_H

#include "control/config/machine.h"

/* The caller becomes lcore 0. Unless `verbose`, DPDK's log is held back until eal_release_log(). */
bool eal_start(struct conf *conf, const struct placement *placement, const struct dataplane_needs *needs,
               bool verbose);
void eal_stop(void);

/* Holds it back again: drivers report errors even for ports that then work. */
void eal_hold_log(void);

/* Lets DPDK's later errors through. Those held back are shown only if they may explain a failure. */
void eal_release_log(bool failed);

/* Whether DPDK logs more than its errors. */
void eal_set_verbose(bool verbose);

/* For struct manager_env. From that NUMA node while it has room. */
void *eal_allocate(int node, size_t bytes);
void eal_release(void *context, void *memory);

const char *eal_version(void);

/* Where the telemetry socket lies. */
const char *eal_runtime_folder(void);

#endif
