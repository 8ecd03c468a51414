/* The registry of a switch's programs: it loads them, gives them pool memory and knows who uses them. They
 * are published in the table of `struct manager_env`. Control thread only. */
#ifndef CONTROL_MANAGER_PROGRAM_PROGRAMS_H
#define CONTROL_MANAGER_PROGRAM_PROGRAMS_H

#include "control/manager/manager.h"
#include "dataplane/engine/program.h"
#include "proto/list.h"

enum {
    PROGRAM_TEXT_SIZE = 256, /* of a setting's value */
    PROGRAM_QUOTA_DEFAULT = 1 << 20,
};

struct program_setting {
    char name[PROGRAM_NAME_SIZE], text[PROGRAM_TEXT_SIZE];
};

struct program_config {
    char name[PROGRAM_NAME_SIZE]; /* empty: the file's, without folders and .so */
    char file[PROGRAM_PATH_SIZE]; /* as program_image_open() takes it */
    size_t quota_bytes;           /* 0: what the program asks for */
    struct program_setting settings[TRIB_PROGRAM_SETTINGS_MAX];
    unsigned setting_count;
    const struct trib_program *linked; /* for tests: in place of the file */
};

/* Gives a program that has no name its file's, and checks the name. */
bool program_config_name(const struct program_config *config, char name[PROGRAM_NAME_SIZE],
                         struct failure *why);

/* Every refusal names the program. These two are the administrator's requests. A program that is held is
 * neither unloaded nor replaced. An unload that loses what was absorbed happens, and fails with FAULT_LOST.
 */
bool programs_load(struct manager *manager, const struct program_config *config, struct failure *why);
bool programs_replace(struct manager *manager, const struct program_config *config, struct failure *why);
bool programs_unload(struct manager *manager, const char *name, struct failure *why);

/* Brings in the programs of a configuration in two steps, with nothing served between them. The first starts
 * those that are new, or whose file or settings have changed. The second, which must follow if the first
 * succeeds, either forgets them or puts them in the place of the last configuration's. */
struct program_change {
    struct loaded *coming[PROGRAMS_MAX];
    bool going[PROGRAMS_MAX], kept[PROGRAMS_MAX], unread[PROGRAMS_MAX]; /* by slot */
    unsigned coming_count;
    bool quiet;  /* set it between the steps to log nothing */
    int culprit; /* index of the configuration that was refused, or -1 */
    struct failure why;
};

bool programs_prepare(struct manager *manager, const struct program_config *configs, unsigned count,
                      struct program_change *change);
/* Between the two: adds a row of `setting`, `old` and `new` for each program whose code would change. */
void programs_describe_change(const struct manager *manager, const struct program_change *change,
                              json_t *rows);
void programs_conclude(struct manager *manager, struct program_change *change, bool commit);

/* The first step for a switch that does not run. Only `culprit` and `why` are left in `change`. */
bool programs_check(const struct manager_config *config, const struct program_config *configs, unsigned count,
                    struct program_change *change);

/* Before the workers stop: transparent handlers emit what they have absorbed, and see no more. */
void programs_stop(struct manager *manager);

/* For manager_destroy(). */
void programs_destroy(struct manager *manager);

/* As manager_show_groups(): a row for each program, and one for each counter. `name` picks one unless it is
 * NULL.
 */
json_t *programs_show(const struct manager *manager, const char *name, bool with_settings);
json_t *programs_show_counters(const struct manager *manager, const char *name);

/* Keeps a program loaded. */
struct program_hold {
    const struct trib_operator *op;
    struct program *program;
    struct list node;
    char user[];
};

/* NULL if no program has that operator. `user` is for the refusal of an unload, as in `group "job/name"`. */
const struct trib_operator *programs_operator(const struct manager *manager, const char *name);
struct program_hold *programs_hold_operator(struct manager *manager, const char *name, const char *user);

/* Only when no worker can call the operator any more. Takes NULL too. manager_destroy() ends all holds. */
void programs_release(struct program_hold *hold);

#endif
