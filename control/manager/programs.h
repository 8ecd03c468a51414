/* The registry of a switch's programs: it loads them, gives them pool memory and knows who uses them. They
 * are published in the table of `struct manager_env`. Control thread only. */
#ifndef CONTROL_MANAGER_PROGRAMS_H
#define CONTROL_MANAGER_PROGRAMS_H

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
    size_t memory_bytes;          /* 0: what the program asks for */
    struct program_setting settings[TRIB_PROGRAM_SETTINGS_MAX];
    unsigned setting_count;
    const struct trib_program *linked; /* for tests: in place of the file */
};

/* Every refusal names the program. A load is a request of the administrator, and no reload undoes it. */
bool programs_load(struct manager *manager, const struct program_config *config, struct failure *why);

/* Refused while it is held. */
bool programs_unload(struct manager *manager, const char *name, struct failure *why);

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
