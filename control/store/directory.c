#include "control/store/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LOCK_TRIES = 2000 /* a millisecond apart: a killed tribd keeps its lock until its memory has been freed */
};

int directory_sync_parent(const char *path)
{
    char copy[PATH_MAX];

    snprintf(copy, sizeof copy, "%s", path);
    int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* A folder that can be entered but not read cannot be synced either. */
    if (fd < 0)
        return errno == EACCES ? 0 : errno;
    int error = fsync(fd) == 0 ? 0 : errno;
    close(fd);
    return error;
}

static void make_with_parents(const char *path)
{
    char part[PATH_MAX];

    snprintf(part, sizeof part, "%s/", path);
    for (char *slash = strchr(part + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(part, 0700) == 0)
            directory_sync_parent(part);
        else if (errno != EEXIST && access(part, F_OK) != 0)
            return;
        *slash = '/';
    }
}

static bool lock(int fd)
{
    for (unsigned tries = 0; flock(fd, LOCK_EX | LOCK_NB) != 0; tries++) {
        if (errno != EWOULDBLOCK || tries == LOCK_TRIES)
            return false;
        usleep(1000);
    }
    return true;
}

/* One that someone has just made for us is closed to others; one that has been in use is theirs to decide. */
static bool take(const struct directory *directory, struct phrase *why)
{
    struct stat status;

    if (fstat(directory->fd, &status) != 0 || status.st_uid != geteuid())
        return store_fail(why, "belongs to another user; run as that user, or chown it");
    if (!lock(directory->fd))
        return store_fail(why, "%s",
                          errno == EWOULDBLOCK
                              ? "is in use by a running tribd; stop that one, or choose another directory"
                              : "is on a file system that cannot lock it; choose a local disk");
    if (status.st_mode & 0077 && !(directory_is_blank(directory) && fchmod(directory->fd, 0700) == 0))
        return store_fail(why, "is open to other users (mode %04o); chmod 700 it, or choose a new directory",
                          status.st_mode & 07777);
    return true;
}

bool directory_open(struct directory *directory, const char *path, struct phrase *why)
{
    make_with_parents(path);
    int cause = errno;
    directory->fd = realpath(path, directory->path) ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (directory->fd < 0)
        return store_fail(why, "cannot be opened: %s; choose a directory that this user can write",
                          strerror(errno == ENOENT ? cause : errno));
    if (take(directory, why))
        return true;
    directory_close(directory);
    return false;
}

void directory_close(struct directory *directory)
{
    close(directory->fd);
}

struct file_name directory_file(const struct directory *directory, const char *name)
{
    struct file_name file;

    snprintf(file.text, sizeof file.text, "%s/%s", directory->path, name);
    return file;
}

bool directory_has(const struct directory *directory, const char *name)
{
    return faccessat(directory->fd, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

bool directory_is_blank(const struct directory *directory)
{
    static const char *const harmless[] = {".", "..", "lost+found", STORE_NEW_FILE};
    DIR *listing = opendir(directory->path);
    bool blank = listing;

    for (const struct dirent *entry; blank && (entry = readdir(listing));) {
        blank = false;
        for (size_t i = 0; i < sizeof harmless / sizeof *harmless; i++)
            blank |= strcmp(entry->d_name, harmless[i]) == 0;
    }
    if (listing)
        closedir(listing);
    if (blank)
        unlinkat(directory->fd, STORE_NEW_FILE, 0);
    return blank;
}

int directory_publish(const struct directory *directory)
{
    if (renameat(directory->fd, STORE_NEW_FILE, directory->fd, STORE_DATA_FILE) != 0 ||
        fsync(directory->fd) != 0)
        return errno;
    return 0;
}

void directory_remove(const char *path)
{
    static const char *const files[] = {STORE_DATA_FILE, STORE_LOCK_FILE, STORE_NEW_FILE};
    struct directory directory;

    snprintf(directory.path, sizeof directory.path, "%s", path);
    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        unlink(directory_file(&directory, files[i]).text);
    rmdir(path);
}
