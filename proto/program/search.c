#include "proto/program/search.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    BUILD_DEPTH = 4 /* of a binary below its build folder, at most */
};

static const char installed[] = TRIB_PROGRAM_FOLDER;

static bool own_path(char path[PROGRAM_PATH_SIZE])
{
    struct link_map *map;
    Dl_info info;

    return dladdr1(installed, &info, (void **)&map, RTLD_DL_LINKMAP) &&
           realpath(map->l_name[0] ? map->l_name : "/proc/self/exe", path);
}

/* A binary that runs where it was built takes the programs that were built with it. */
static const char *shipped_folder(char path[PROGRAM_PATH_SIZE])
{
    struct stat binary, marker;

    if (!own_path(path) || stat(path, &binary) != 0)
        return installed;
    for (unsigned depth = 0; depth < BUILD_DEPTH && strrchr(path, '/'); depth++) {
        char *end = strrchr(path, '/');
        size_t room = PROGRAM_PATH_SIZE - (size_t)(end - path);

        snprintf(end, room, "/build.ninja");
        if (stat(path, &marker) == 0 && marker.st_uid == binary.st_uid) {
            snprintf(end, room, "/programs");
            return path;
        }
        *end = '\0';
    }
    return installed;
}

static bool is_in(const char *folder, size_t length, const char *file, char path[PROGRAM_PATH_SIZE])
{
    const char *suffix = strrchr(file, '.');
    char candidate[PROGRAM_PATH_SIZE];

    return length &&
           snprintf(candidate, sizeof candidate, "%.*s/%s%s", (int)length, folder, file,
                    suffix && strcmp(suffix, ".so") == 0 ? "" : ".so") < PROGRAM_PATH_SIZE &&
           realpath(candidate, path);
}

bool program_search(const char *file, char path[PROGRAM_PATH_SIZE], struct failure *why)
{
    if (strchr(file, '/')) {
        if (realpath(file, path))
            return true;
        *why = failure_of(FAULT_REFUSED, "%s: %s", file, strerror(errno));
        return false;
    }

    const char *folders = secure_getenv("TRIB_PROGRAM_PATH");
    for (const char *at = folders; at && *at; at += *at == ':') {
        size_t length = strcspn(at, ":");

        if (is_in(at, length, file, path))
            return true;
        at += length;
    }

    char buffer[PROGRAM_PATH_SIZE];
    const char *shipped = shipped_folder(buffer);
    if (is_in(shipped, strlen(shipped), file, path))
        return true;
    *why = failure_of(FAULT_REFUSED,
                      "no program \"%s\" in %s%s%s; give a path with a slash, or add its folder to "
                      "TRIB_PROGRAM_PATH",
                      file, folders ? folders : "", folders ? " or " : "", shipped);
    return false;
}
