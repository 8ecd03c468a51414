/* Ports of kind pcap: frames come from one capture file, once, and go to another. */
#include "dataplane/error.h"
#include "dataplane/port/drivers.h"
#include "dataplane/port/ethdev.h"
#include "dataplane/port/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

struct pcap_port {
    struct ethdev ethdev;
    int input, output;
};

static bool is_capture(uint32_t magic)
{
    /* pcap with microseconds, pcap with nanoseconds, pcapng */
    static const uint32_t known[] = {0xA1B2C3D4, 0xA1B23C4D, 0x0A0D0D0A};

    for (size_t i = 0; i < RTE_DIM(known); i++)
        if (magic == known[i] || magic == rte_bswap32(known[i]))
            return true;
    return false;
}

static bool check_input(const char *path, struct dataplane_error *error)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    uint32_t header[6];

    if (fd < 0)
        return error_set(error, "cannot read \"%s\": %s", path, strerror(errno));

    bool valid = pread(fd, header, sizeof header, 0) == sizeof header && is_capture(header[0]);
    close(fd);
    return valid || error_set(error, "\"%s\" is not a pcap or pcapng file; `tcpdump -w` writes one", path);
}

static bool same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool check_output(const struct dataplane_config *config, const char *path,
                         struct dataplane_error *error)
{
    char folder[PORT_PATH_MAX + 1];
    struct stat status;

    for (unsigned i = 0; i < config->port_count; i++)
        if (same_file(path, config->ports[i].input))
            return error_set(error,
                             "writing \"%s\" would destroy the input of port \"%s\"; choose another file",
                             path, config->ports[i].name);
    snprintf(folder, sizeof folder, "%s", path);
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return error_set(error, "cannot write \"%s\": %s", path, strerror(EISDIR));
    if (access(path, W_OK) == 0 || (errno == ENOENT && access(dirname(folder), W_OK) == 0))
        return true;
    return error_set(error, "cannot write \"%s\": %s", path, strerror(errno));
}

static bool pcap_check(const struct dataplane_config *config, const struct port_config *port,
                       struct port_plan *plan, struct dataplane_error *error)
{
    (void)plan;
    if (!port->input[0] && !port->output[0])
        return error_set(error, "a port of kind pcap needs an input file, an output file or both");
    return (!port->input[0] || check_input(port->input, error)) &&
           (!port->output[0] || check_output(config, port->output, error));
}

/* The driver is given descriptors, because its argument syntax cannot hold every file name. */
static bool add_file(char *arguments, size_t size, const char *path, int flags, int *fd)
{
    size_t used = strlen(arguments);

    if (!path[0])
        return true;
    *fd = open(path, flags | O_CLOEXEC, 0666);
    if (*fd < 0)
        return false;
    snprintf(arguments + used, size - used, "%s%s=/proc/self/fd/%d", used ? "," : "",
             flags == O_RDONLY ? "rx_pcap" : "tx_pcap", *fd);
    return true;
}

static bool pcap_open(struct port *port, struct dataplane_error *error)
{
    struct pcap_port *self = port->state;
    const struct ethdev_options options = {.mtu = port->mtu};
    char arguments[128] = "";

    if (!add_file(arguments, sizeof arguments, port->config.input, O_RDONLY, &self->input))
        return error_set(error, "cannot read \"%s\": %s", port->config.input, strerror(errno));
    if (!add_file(arguments, sizeof arguments, port->config.output, O_WRONLY | O_CREAT, &self->output))
        return error_set(error, "cannot write \"%s\": %s", port->config.output, strerror(errno));
    return ethdev_create(port, "net_pcap", arguments, error) && ethdev_start(port, &options, error);
}

static void pcap_close(struct port *port)
{
    const struct pcap_port *self = port->state;

    ethdev_close(port);
    socket_close(self->input);
    socket_close(self->output);
}

const struct port_driver DRIVER_PCAP = {
    .check = pcap_check,
    .state_size = sizeof(struct pcap_port),
    .open = pcap_open,
    .close = pcap_close,
    .missed = ethdev_missed,
    .receive = ethdev_receive,
    .transmit = ethdev_transmit,
    .send = ethdev_send,
};
