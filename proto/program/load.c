/* Brings a program's file into the process. It loads a copy: the dynamic linker would answer a rebuilt file's
 * name with the old code, and a file that is overwritten while it is mapped would crash the process. */
#include "proto/program/search.h"
#include "proto/reduce.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    FILE_BYTES_MAX = 256 << 20,
    COPY_NAME_SIZE = 64,
    MEMFD_EXECUTABLE = 0x10, /* MFD_EXEC, since Linux 6.3 */
};

static bool refuse(struct failure *why, const char *text)
{
    *why = failure_of(FAULT_REFUSED, "%s", text);
    return false;
}

static bool check_file(int file, bool guarded, size_t *size, struct failure *why)
{
    struct stat status;

    if (fstat(file, &status) != 0)
        return refuse(why, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return refuse(why, "it is not a file; name a shared object");
    if (status.st_size > FILE_BYTES_MAX)
        return refuse(why, "it is larger than 256 MiB");
    if (guarded && status.st_mode & S_IWOTH)
        return refuse(why, "any user may write to it, and it would run inside the switch; chmod o-w it");
    *size = (size_t)status.st_size;
    return true;
}

/* The dynamic linker would map the missing part of a file that was cut short, and die of SIGBUS. */
static bool check_object(const uint8_t *bytes, size_t size, struct failure *why)
{
    ElfW(Ehdr) header;
    ElfW(Phdr) segment;

    if (size < sizeof header || memcmp(bytes, ELFMAG, SELFMAG) != 0)
        return refuse(why, "it is not a shared object; build it with cc -shared -fPIC");
    memcpy(&header, bytes, sizeof header);
    if (header.e_phentsize != sizeof segment)
        return refuse(why, "it is not a shared object for this machine; build it with cc -shared -fPIC");

    bool whole = header.e_phoff <= size && header.e_phnum <= (size - header.e_phoff) / sizeof segment;
    for (unsigned i = 0; whole && i < header.e_phnum; i++) {
        memcpy(&segment, bytes + header.e_phoff + i * sizeof segment, sizeof segment);
        whole = segment.p_offset <= size && segment.p_filesz <= size - segment.p_offset;
    }
    return whole || refuse(why, "it is cut short; build or copy it again");
}

static bool fill_copy(int copy, int file, size_t size, uint64_t *digest, struct failure *why)
{
    size_t copied = 0;

    for (ssize_t step = 1; copied < size && step; copied += (size_t)step) {
        step = sendfile(copy, file, NULL, size - copied);
        if (step < 0)
            return refuse(why, strerror(errno));
    }
    if (!copied)
        return refuse(why, "it is empty; build it again");

    void *bytes = mmap(NULL, copied, PROT_READ, MAP_PRIVATE, copy, 0);
    if (!bytes || bytes == MAP_FAILED)
        return refuse(why, strerror(errno));

    bool good = check_object(bytes, copied, why);
    *digest = XXH64(bytes, copied, 0);
    munmap(bytes, copied);
    return good;
}

/* Returns its descriptor, or -1. */
static int make_copy(const char *path, bool guarded, uint64_t *digest, struct failure *why)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), copy = -1;
    size_t size;

    if (file < 0) {
        refuse(why, strerror(errno));
        return -1;
    }
    if (check_file(file, guarded, &size, why)) {
        copy = memfd_create("trib-program", MFD_CLOEXEC | MEMFD_EXECUTABLE);
        if (copy < 0)
            copy = memfd_create("trib-program", MFD_CLOEXEC);
        if (copy < 0) {
            *why = failure_of(FAULT_SYSTEM, "cannot copy it to memory: %s", strerror(errno));
        } else if (!fill_copy(copy, file, size, digest, why)) {
            close(copy);
            copy = -1;
        }
    }
    close(file);
    return copy;
}

/* By number, not as "self", so that a debugger finds the same file. */
static const char *name_of_copy(char name[COPY_NAME_SIZE], int copy)
{
    char process[16] = "";

    if (readlink("/proc/self", process, sizeof process - 1) < 0)
        strcpy(process, "self");
    snprintf(name, COPY_NAME_SIZE, "/proc/%s/fd/%d", process, copy);
    return name;
}

static bool name_is_taken(int copy)
{
    char name[COPY_NAME_SIZE];
    void *handle = dlopen(name_of_copy(name, copy), RTLD_NOW | RTLD_NOLOAD);

    if (handle)
        dlclose(handle);
    return handle;
}

/* Code that could not be unloaded still goes by the number of its descriptor. */
static int renumber(int copy, struct failure *why)
{
    while (copy >= 0 && name_is_taken(copy)) {
        int higher = fcntl(copy, F_DUPFD_CLOEXEC, copy + 1);

        if (higher < 0)
            *why = failure_of(FAULT_SYSTEM, "no descriptor is left for its copy; raise ulimit -n");
        close(copy);
        copy = higher;
    }
    return copy;
}

static void unload(void *handle, int copy)
{
    if (handle)
        dlclose(handle);
    close(copy);
}

/* Code built with -Ofast sets its loader's thread to flush denormals, and workers would inherit that. */
static void *open_calmly(const char *name)
{
    union reduce_environment saved;

    reduce_enter(&saved);
    void *handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    reduce_leave(&saved);
    return handle;
}

static struct program_image *link_copy(int copy, struct failure *why)
{
    char name[COPY_NAME_SIZE];
    void *handle = open_calmly(name_of_copy(name, copy));
    const struct trib_program *declared = handle ? dlsym(handle, "trib_program") : NULL;
    struct program_image *image = declared ? program_image_of(declared, why) : NULL;

    if (image) {
        image->handle = handle;
        image->copy = copy;
        return image;
    }
    if (!handle) {
        const char *error = dlerror();

        if (strncmp(error, name, strlen(name)) == 0)
            error += strlen(name) + strspn(error + strlen(name), ": ");
        *why = failure_of(FAULT_REFUSED, "%s%s", error,
                          strstr(error, "undefined symbol") ? "; define it, or link the library that has it"
                                                            : "");
    } else if (!declared) {
        refuse(why, "it has no symbol `trib_program`; define it with TRIB_PROGRAM() of <trib/program.h>");
    }
    unload(handle, copy);
    return NULL;
}

struct program_image *program_image_open(const char *file, bool guarded, struct failure *why)
{
    char path[PROGRAM_PATH_SIZE];
    uint64_t digest = 0;

    if (!program_search(file, path, why))
        return NULL;

    int copy = renumber(make_copy(path, guarded, &digest, why), why);
    struct program_image *image = copy < 0 ? NULL : link_copy(copy, why);
    if (!image) {
        *why = failure_of(why->fault, "%s: %s", path, why->text);
        return NULL;
    }
    memcpy(image->path, path, strlen(path) + 1);
    image->digest = digest;
    return image;
}

void program_image_close(struct program_image *image)
{
    if (image && image->handle)
        unload(image->handle, image->copy);
    free(image);
}
