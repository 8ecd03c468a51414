#include "client/mpi/segment.h"

#include "client/mpi/world.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    GRAIN = 1 << 16, /* a multiple of every page size */
    YIELD_FOR_US = 300,
    BROKEN = 1,
    ROUND = 2,
};

struct segment_header {
    _Alignas(64) _Atomic uint32_t arrived;
    _Atomic uint64_t call;               /* of the first to arrive */
    _Alignas(64) _Atomic uint32_t state; /* BROKEN, plus ROUND for each meeting */
    _Atomic uint32_t sleepers;
    atomic_flag explained;
    char why[WHY_BYTES];
    _Alignas(64) size_t table[];
};

static size_t whole_grains(size_t bytes)
{
    return (bytes + GRAIN - 1) / GRAIN * GRAIN;
}

/* Takes over `fd`, which may be -1 after a failure. */
static bool map(struct segment *segment, int fd, int members, int peers, bool fresh)
{
    size_t bytes = whole_grains(sizeof(struct segment_header) + 2 * sizeof(size_t) * members * peers);
    void *memory = fd < 0 || (fresh && ftruncate(fd, (off_t)bytes) != 0)
                       ? MAP_FAILED
                       : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    int error = errno;

    if (memory != MAP_FAILED)
        *segment = (struct segment){memory, fd, members, .mapped = bytes, bytes};
    else if (fd >= 0)
        close(fd);
    errno = error;
    return memory != MAP_FAILED;
}

bool segment_create(struct segment *segment, int members, int peers, struct segment_address *address)
{
    struct stat file;

    if (!map(segment, memfd_create("trib-mpi", MFD_CLOEXEC), members, peers, true) ||
        fstat(segment->fd, &file) != 0)
        return false;
    *address = (struct segment_address){getpid(), segment->fd, file.st_dev, file.st_ino};
    return true;
}

bool segment_open(struct segment *segment, int members, int peers, const struct segment_address *address)
{
    char path[64];
    struct stat file;

    snprintf(path, sizeof path, "/proc/%d/fd/%d", address->pid, address->fd);
    if (stat(path, &file) != 0)
        return false;
    /* In another PID namespace the number names some other process. */
    if (file.st_dev != address->device || file.st_ino != address->inode) {
        errno = ESRCH;
        return false;
    }
    return map(segment, open(path, O_RDWR | O_CLOEXEC), members, peers, false);
}

void segment_close(struct segment *segment)
{
    if (segment->header) {
        munmap(segment->header, segment->mapped);
        close(segment->fd);
    }
    *segment = (struct segment){0};
}

size_t *segment_table(const struct segment *segment)
{
    return segment->header->table;
}

char *segment_data(struct segment *segment, size_t bytes)
{
    size_t needed = segment->data_offset + whole_grains(bytes);

    if (needed > segment->mapped) {
        /* Unlike ftruncate(), this cannot shrink the file under a member, even if ranks disagree on a size.
         */
        if (fallocate(segment->fd, 0, (off_t)needed - 1, 1) != 0)
            return NULL;

        void *memory = mremap(segment->header, segment->mapped, needed, MREMAP_MAYMOVE);
        if (memory == MAP_FAILED)
            return NULL;
        segment->header = memory;
        segment->mapped = needed;
    }
    return (char *)segment->header + segment->data_offset;
}

void segment_trim(struct segment *segment, size_t kept)
{
    size_t from = segment->data_offset + whole_grains(kept);

    if (from < segment->mapped)
        madvise((char *)segment->header + from, segment->mapped - from, MADV_REMOVE);
}

static void wake(struct segment_header *header)
{
    if (header->sleepers)
        syscall(SYS_futex, &header->state, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

static void await_change(struct segment_header *header, uint32_t state)
{
    const struct timespec nap = {0, PROGRESS_EVERY_US * 1000L};

    for (double until = PMPI_Wtime() + YIELD_FOR_US * 1e-6; header->state == state && PMPI_Wtime() < until;)
        sched_yield();
    while (header->state == state) {
        world_progress();
        header->sleepers++;
        syscall(SYS_futex, &header->state, FUTEX_WAIT, state, &nap, NULL, 0);
        header->sleepers--;
    }
}

bool segment_meet(struct segment *segment)
{
    struct segment_header *header = segment->header;
    uint32_t state = header->state;
    uint64_t call = 0;

    if (state & BROKEN)
        return false;
    if (!atomic_compare_exchange_strong(&header->call, &call, segment->call) && call != segment->call) {
        segment_break(
            segment, "ranks of one host called with different collectives, sizes, types, operators or roots");
        await_change(header, state); /* another member may be the one that is explaining */
        return false;
    }
    if (++header->arrived == segment->members) {
        header->arrived = 0;
        header->call = 0;
        header->state += ROUND;
        wake(header);
        return true;
    }
    await_change(header, state);
    /* A meeting that was held counts, even if a faster member has failed since. */
    return (header->state & ~BROKEN) != state;
}

void segment_break(struct segment *segment, const char *why)
{
    struct segment_header *header = segment->header;

    if (!header || atomic_flag_test_and_set(&header->explained))
        return;
    snprintf(header->why, sizeof header->why, "%s", why);
    header->state |= BROKEN;
    wake(header);
}

const char *segment_why(const struct segment *segment)
{
    return segment->header->why;
}
