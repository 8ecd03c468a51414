/* A configuration as rows for tribctl, and how two of them differ. A setting in a list is named as in
 * ports[p0].vlan. Control thread only. */
#ifndef CONTROL_CONFIG_DESCRIBE_H
#define CONTROL_CONFIG_DESCRIBE_H

#include "control/config/conf.h"

/* Every setting: its value, its line (null for a default) and whether a reload can change it. */
json_t *describe_settings(const struct conf *conf);

/* The settings that differ, each with its old and new value. Those that only a restart can change are also
 * listed in `restart`. NULL when memory is short. */
json_t *describe_changes(const struct conf *old, const struct conf *fresh, struct phrase *restart);

/* As in ["10", "20-29"]. */
json_t *describe_vlans(const struct vlan_set *set);

#endif
