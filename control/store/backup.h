/* Backups of a state directory, for tribctl. Both functions fork, so call them before there are threads, and
 * on failure leave nothing behind. `why` is a whole sentence. */
#ifndef CONTROL_STORE_BACKUP_H
#define CONTROL_STORE_BACKUP_H

#include "control/store/format.h"

/* Copies one moment's state to a new file, while its switch goes on committing. */
bool backup_make(const char *directory, const char *file, struct store_summary *summary, struct phrase *why);

/* Fills a new or empty directory. The switch may have issued more since the backup, so every sequence, stamp
 * and token moves forward by *skip, to which this first adds a distance that grows with the backup's age. */
bool backup_restore(const char *file, const char *directory, uint64_t *skip, struct store_summary *summary,
                    struct phrase *why);

#endif
