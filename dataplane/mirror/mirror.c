#include "dataplane/error.h"
#include "dataplane/state.h"

#include <errno.h>
#include <fcntl.h>
#include <pcap/bpf.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>

/* libpcap's own check lets loops and unknown instructions pass, which would stop a worker. The kernel's does
 * not, and any socket gets it for nothing. */
static bool check_filter(const struct mirror_config *config, struct dataplane_error *error)
{
    struct {
        unsigned short length;
        const struct bpf_insn *instructions;
    } program = {(unsigned short)config->filter_length, config->filter}; /* a struct sock_fprog */

    if (config->filter_length > MIRROR_FILTER_MAX)
        return error_set(error, "the filter has more than %d instructions; simplify it", MIRROR_FILTER_MAX);

    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool good = fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) == 0;
    int cause = errno;

    if (fd >= 0)
        close(fd);
    if (!good && cause != EINVAL)
        return error_set(error, "cannot check the filter: %s; try a shorter one", strerror(cause));
    return (good && bpf_validate(config->filter, (int)config->filter_length)) ||
           error_set(error, "the filter loops or is not valid; write it without protochain");
}

static void destroy(struct mirror *mirror)
{
    if (mirror->memory.start)
        munmap(mirror->memory.start, mirror_size(mirror->memory.capacity, mirror->memory.rings));
    if (mirror->fd >= 0)
        close(mirror->fd);
    free((void *)mirror->config.filter);
    free(mirror);
}

/* The pages are taken now, so that no worker waits for one. */
static bool map_rings(struct mirror *mirror, unsigned workers)
{
    size_t capacity = RTE_MAX(mirror->config.bytes / workers, (size_t)2 * MIRROR_SLACK) / MIRROR_ALIGNMENT *
                      MIRROR_ALIGNMENT;
    size_t size = mirror_size(capacity, workers);

    mirror->fd = memfd_create("tributary-mirror", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (mirror->fd < 0 || ftruncate(mirror->fd, (off_t)size) != 0 ||
        fcntl(mirror->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return false;

    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, mirror->fd, 0);
    if (start == MAP_FAILED)
        return false;
    mirror->memory = (struct mirror_memory){start, capacity, workers};
    return true;
}

/* NULL with errno. */
static struct mirror *create(const struct mirror_config *config, unsigned workers)
{
    size_t size = sizeof(struct mirror) + workers * sizeof(struct mirror_writer);
    struct mirror *mirror = aligned_alloc(_Alignof(struct mirror), size);

    if (!mirror)
        return NULL;
    memset(mirror, 0, size);

    struct bpf_insn *filter = calloc(config->filter_length + 1, sizeof *filter);
    mirror->config = *config;
    mirror->config.filter = filter;
    mirror->all_ports = !config->ports;
    mirror->fd = -1;
    if (!filter || !map_rings(mirror, workers)) {
        int cause = errno;

        destroy(mirror);
        errno = cause;
        return NULL;
    }
    if (config->filter_length)
        memcpy(filter, config->filter, config->filter_length * sizeof *filter);
    for (unsigned i = 0; i < workers; i++) {
        mirror->writers[i].ring = mirror_ring(&mirror->memory, i);
        for (unsigned port = 0; port < DATAPLANE_PORTS; port++)
            mirror->writers[i].skip[port] = mirror_draw_skip(config->sampling);
    }
    return mirror;
}

/* NULL finds a free place. */
static struct mirror **place_of(struct dataplane *dataplane, const struct mirror *mirror)
{
    for (unsigned i = 0; i < MIRRORS; i++)
        if (dataplane->mirrors[i] == mirror)
            return &dataplane->mirrors[i];
    return NULL;
}

struct mirror *dataplane_mirror_open(struct dataplane *dataplane, const struct mirror_config *config,
                                     struct dataplane_error *error)
{
    struct mirror **place = place_of(dataplane, NULL);

    if (!place) {
        error_set(error, "%d readers of packets are running already; end one", MIRRORS);
        return NULL;
    }
    if (config->filter_length && !check_filter(config, error))
        return NULL;
    *place = create(config, dataplane->config.workers);
    if (*place)
        slots_publish(dataplane);
    else
        error_set(error, "cannot get %zu MiB for copies of packets: %s; free memory, or raise tribd's ulimit",
                  config->bytes >> 20, strerror(errno));
    return *place;
}

void dataplane_mirror_close(struct dataplane *dataplane, struct mirror *mirror)
{
    *place_of(dataplane, mirror) = NULL;
    slots_publish(dataplane);
    destroy(mirror);
}

const struct mirror_memory *mirror_memory(const struct mirror *mirror)
{
    return &mirror->memory;
}

int mirror_descriptor(const struct mirror *mirror)
{
    return mirror->fd;
}

uint8_t mirrors_of(const struct dataplane *dataplane, unsigned slot, enum mirror_direction direction)
{
    unsigned bits = 0;

    for (unsigned i = 0; i < MIRRORS; i++) {
        const struct mirror *mirror = dataplane->mirrors[i];

        if (mirror && mirror->config.directions[direction] &&
            (mirror->all_ports || mirror->config.ports & port_bit(slot)))
            bits |= 1U << i;
    }
    return (uint8_t)bits;
}

void mirrors_forget(struct dataplane *dataplane, unsigned slot)
{
    for (unsigned i = 0; i < MIRRORS; i++)
        if (dataplane->mirrors[i])
            dataplane->mirrors[i]->config.ports &= ~port_bit(slot);
}
