/* Not stdio, whose buffers and file position a forked child would disturb when it exits. */
#include "client/lib/combine/spill.h"

#include "proto/number.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Not every file system has O_TMPFILE. */
static int open_nameless(const char *folder)
{
    char path[PATH_MAX];

    if (snprintf(path, sizeof path, "%s/trib-combine-XXXXXX", folder) >= (int)sizeof path) {
        errno = ENAMETOOLONG;
        return -1;
    }
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

struct spill *spill_create(const char *folder)
{
    struct spill *spill = calloc(1, sizeof *spill);

    if (spill && (spill->fd = open_nameless(folder)) < 0) {
        free(spill);
        return NULL;
    }
    return spill;
}

void spill_free(struct spill *spill)
{
    if (spill)
        close(spill->fd);
    free(spill);
}

static bool drain(struct spill *spill)
{
    for (size_t done = 0; done < spill->buffered;) {
        ssize_t count = write(spill->fd, spill->buffer + done, spill->buffered - done);

        if (count < 0 && errno != EINTR)
            return false;
        done += count < 0 ? 0 : count;
    }
    spill->buffered = 0;
    return true;
}

bool spill_write(struct spill *spill, const void *bytes, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        if (spill->buffered == SPILL_BUFFER && !drain(spill))
            return false;
        part = min_u64(size - done, SPILL_BUFFER - spill->buffered);
        memcpy(spill->buffer + spill->buffered, (const uint8_t *)bytes + done, part);
        spill->buffered += part;
    }
    spill->size += size;
    return true;
}

bool spill_rewind(struct spill *spill)
{
    return drain(spill) && lseek(spill->fd, 0, SEEK_SET) == 0;
}

static bool refill(struct spill *spill)
{
    ssize_t count = TEMP_FAILURE_RETRY(read(spill->fd, spill->buffer, SPILL_BUFFER));

    if (count == 0)
        errno = EIO;
    spill->buffered = count > 0 ? count : 0;
    spill->used = 0;
    return count > 0;
}

bool spill_read(struct spill *spill, void *bytes, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        if (spill->used == spill->buffered && !refill(spill))
            return false;
        part = min_u64(size - done, spill->buffered - spill->used);
        memcpy((uint8_t *)bytes + done, spill->buffer + spill->used, part);
        spill->used += part;
    }
    spill->read += size;
    return true;
}
