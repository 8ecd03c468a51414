/* Ends everything that this process has started, however far down. The caller must be a child subreaper, so
 * that no orphan escapes it. Main thread only. */
#ifndef CLIENT_CLI_SPACE_DESCENDANTS_H
#define CLIENT_CLI_SPACE_DESCENDANTS_H

#include <stdint.h>

/* The clock of the deadline below. It runs on while the machine is suspended. */
int64_t boot_time_ms(void);

/* Sends SIGTERM, then SIGKILL to whatever is left at the deadline. Returns when all are gone. */
void descendants_stop(int64_t deadline_ms);

#endif
