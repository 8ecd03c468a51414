#include "test/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define TARGET_OPTION "--target="

int LLVMFuzzerInitialize(const int *count, char ***words);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct target *chosen;

void fuzz_require(bool condition, const char *promise)
{
    if (condition)
        return;
    fprintf(stderr, "broken promise: %s\n", promise);
    abort();
}

void *fuzz_copy(const void *data, size_t size, size_t room)
{
    void *copy = calloc(1, room ? room : 1);

    if (!copy)
        abort();
    return memcpy(copy, data, size < room ? size : room);
}

const char *fuzz_file(const uint8_t *data, size_t size)
{
    static char path[32];
    static int fd = -1;

    if (fd < 0) {
        fd = memfd_create("input", 0);
        fuzz_require(fchmod(fd, 0600) == 0, "there is a file in memory");
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    fuzz_require(ftruncate(fd, 0) == 0 && pwrite(fd, data, size, 0) == (ssize_t)size, "the input is written");
    return path;
}

/* libFuzzer leaves options with two dashes alone. Without one, this lists the targets. */
int LLVMFuzzerInitialize(const int *count, char ***words)
{
    const char *name = "";

    for (int i = 1; i < *count; i++) {
        if (strncmp((*words)[i], TARGET_OPTION, strlen(TARGET_OPTION)) == 0)
            name = (*words)[i] + strlen(TARGET_OPTION);
    }
    for (chosen = targets; chosen->name; chosen++) {
        if (strcmp(chosen->name, name) == 0)
            return 0;
    }
    for (const struct target *target = targets; target->name; target++)
        puts(target->name);
    fflush(stdout);
    _Exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    chosen->run(data, size);
    return 0;
}
