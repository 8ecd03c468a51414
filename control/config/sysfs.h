/* Reads the small files of /sys and /proc. One that is missing reads as empty. Any thread. */
#ifndef CONTROL_CONFIG_SYSFS_H
#define CONTROL_CONFIG_SYSFS_H

#include "control/common/text.h"

#include <sched.h>

/* The rest of the first line that starts with `key`. */
struct phrase sysfs_field(const char *folder, const char *name, const char *key);
uint64_t sysfs_number(const char *folder, const char *name, const char *key, uint64_t otherwise);

/* A list such as "0-3,8". */
cpu_set_t sysfs_cpus(const char *folder, const char *name);

/* The last part of a symbolic link's target. */
struct phrase sysfs_link(const char *folder, const char *name);

/* What is free and not promised, of every size under FOLDER/hugepages. */
uint64_t sysfs_hugepage_bytes(const char *folder);

#endif
