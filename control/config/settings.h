/* The table of every setting that tribd's file may hold (settings.c), and the reader that it drives
 * (values.c). Control thread only. */
#ifndef CONTROL_CONFIG_SETTINGS_H
#define CONTROL_CONFIG_SETTINGS_H

#include "control/config/conf.h"

/* The comments give the C type that each is stored as. */
enum setting_type {
    SETTING_TEXT,    /* char[max + 1] */
    SETTING_KEY,     /* a file's path; conf_load_keys() stores its struct shared_key */
    SETTING_CHOICE,  /* an enum, in the order of `choices` */
    SETTING_BOOLEAN, /* bool */
    SETTING_INTEGER, /* int or unsigned */
    SETTING_SECONDS, /* unsigned milliseconds, as are min and max */
    SETTING_SIZE,    /* size_t */
    SETTING_ADDRESS, /* uint32_t in host byte order */
    SETTING_SUBNET,  /* struct host_address */
    SETTING_MAC,     /* uint64_t, its first byte highest */
    SETTING_VLANS,   /* struct vlan_set */
    SETTING_CPUS,    /* struct cpu_list of min to max entries */
    SETTING_PAIRS,   /* struct conf_pairs */
    SETTING_LIST,    /* an array of min to max entries, which `section` describes */
};

/* What it takes to change a setting, or for a list to add or remove an entry. */
enum setting_change {
    CHANGE_RESTART,
    CHANGE_LIVE,
    CHANGE_REOPENS, /* a reload, if conf_port_reopens() */
};

struct setting {
    const char *name;
    enum setting_type type;
    enum setting_change change;
    bool required;
    size_t offset;
    int64_t min, max;
    const char *fallback;       /* the default as a file would give it; without one the value stays zero */
    const char *example;        /* for errors, where there is no fallback to show */
    const char *const *choices; /* ends with NULL */
    const struct section *section;
};

struct section {
    const char *noun;
    const struct setting *settings; /* ends with a NULL name */
    size_t entry_size;
    size_t count_offset;                     /* of the number of entries, in struct conf */
    struct phrase (*key)(const void *entry); /* tells entries apart. NULL: their order does */
};

extern const struct section switch_section;
extern const char *const mode_names[];
extern const char *const port_kind_names[];

/* NULL if the section has no such setting. */
const struct setting *section_find(const struct section *section, const char *name);

void section_defaults(struct conf *conf, const struct section *section, void *base);

/* Stores the members of a group at their offsets from `base`. */
bool section_read(struct conf *conf, const struct section *section, const config_setting_t *group,
                  void *base);

#endif
