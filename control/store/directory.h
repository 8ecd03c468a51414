/* The state directory itself: private, locked, and holding a whole database or none. Any thread. */
#ifndef CONTROL_STORE_DIRECTORY_H
#define CONTROL_STORE_DIRECTORY_H

#include "control/store/format.h"

#include <limits.h>

#define STORE_NEW_FILE "new.mdb"

struct directory {
    char path[PATH_MAX]; /* absolute */
    int fd;
};

struct file_name {
    char text[PATH_MAX + NAME_MAX];
};

/* Makes it if it is missing, and keeps every other process out until directory_close(). */
bool directory_open(struct directory *directory, const char *path, struct phrase *why);
void directory_close(struct directory *directory);

struct file_name directory_file(const struct directory *directory, const char *name);
bool directory_has(const struct directory *directory, const char *name);

/* Whether it holds nothing that matters: at most an unfinished STORE_NEW_FILE, which is removed. */
bool directory_is_blank(const struct directory *directory);

/* Makes STORE_NEW_FILE the database, lastingly. Returns 0 or an errno. */
int directory_publish(const struct directory *directory);

/* Removes the database and the directory, which nobody has open. */
void directory_remove(const char *path);

/* Syncs the folder that holds `path`. Returns 0 or an errno. */
int directory_sync_parent(const char *path);

#endif
