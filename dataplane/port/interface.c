#include "dataplane/port/interface.h"

#include "dataplane/error.h"
#include "dataplane/port/port.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <net/route.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool control(unsigned long command, void *request)
{
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return false;
    bool done = ioctl(fd, command, request) == 0;
    int cause = errno;
    close(fd);
    errno = cause;
    return done;
}

static bool ask(const char *name, unsigned long command, struct ifreq *request)
{
    if (snprintf(request->ifr_name, IFNAMSIZ, "%s", name) >= IFNAMSIZ) {
        errno = ENODEV;
        return false;
    }
    return control(command, request);
}

static bool ask_ethtool(const char *name, void *command)
{
    return ask(name, SIOCETHTOOL, &(struct ifreq){.ifr_data = command});
}

unsigned interface_mtu(const char *name)
{
    struct ifreq request = {0};
    return ask(name, SIOCGIFMTU, &request) ? (unsigned)request.ifr_mtu : 0;
}

static bool set_mtu(const char *name, unsigned mtu)
{
    struct ifreq request = {.ifr_mtu = (int)mtu};
    return ask(name, SIOCSIFMTU, &request);
}

static int flags_of(const char *name)
{
    struct ifreq request = {0};
    return ask(name, SIOCGIFFLAGS, &request) ? request.ifr_flags : 0;
}

static bool set_flag(const char *name, int flag, bool on)
{
    struct ifreq request = {.ifr_flags = (short)((flags_of(name) & ~flag) | (on ? flag : 0))};
    return ask(name, SIOCSIFFLAGS, &request);
}

/* IFF_RUNNING trails the carrier by up to a second, so it only serves drivers that do not answer ethtool. */
bool interface_link_up(const char *name)
{
    struct ethtool_value link = {.cmd = ETHTOOL_GLINK};

    return ask_ethtool(name, &link) ? link.data : flags_of(name) & IFF_RUNNING;
}

bool interface_is_veth(const char *name)
{
    struct ethtool_drvinfo info = {.cmd = ETHTOOL_GDRVINFO};

    return ask_ethtool(name, &info) && strcmp(info.driver, "veth") == 0;
}

unsigned interface_queues(const char *name)
{
    struct ethtool_channels channels = {.cmd = ETHTOOL_GCHANNELS};

    return ask_ethtool(name, &channels) ? channels.combined_count + channels.rx_count : 0;
}

/* Returns whether that changed anything. */
static bool strip_tags(const char *name, bool on)
{
    struct ethtool_value flags = {.cmd = ETHTOOL_GFLAGS};

    if (!ask_ethtool(name, &flags) || (bool)(flags.data & ETH_FLAG_RXVLAN) == on)
        return false;
    flags = (struct ethtool_value){.cmd = ETHTOOL_SFLAGS, .data = flags.data ^ ETH_FLAG_RXVLAN};
    return ask_ethtool(name, &flags);
}

static bool is_ethernet(const char *name)
{
    struct ifreq request = {0};
    return ask(name, SIOCGIFHWADDR, &request) && request.ifr_hwaddr.sa_family == ARPHRD_ETHER;
}

bool process_has_capability(unsigned capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    return syscall(SYS_capget, &header, sets) == 0 &&
           sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static bool report_missing(const char *name, struct dataplane_error *error)
{
    struct if_nameindex *all = if_nameindex();
    char found[256] = "";
    size_t used = 0;

    for (const struct if_nameindex *each = all; each && each->if_name; each++) {
        if (!is_ethernet(each->if_name))
            continue;
        bool last = used + IFNAMSIZ + sizeof ", , ..." > sizeof found;
        used += (size_t)snprintf(found + used, sizeof found - used, "%s%s", used ? ", " : "",
                                 last ? "..." : each->if_name);
        if (last)
            break;
    }
    if (all)
        if_freenameindex(all);
    return error_set(error, "no such interface \"%s\" (found: %s)", name,
                     used ? found : "no Ethernet interface");
}

bool interface_check(const struct dataplane_config *config, const struct port_config *port,
                     struct port_plan *plan, struct dataplane_error *error)
{
    unsigned mtu = interface_mtu(port->device);

    (void)config;
    plan->absent = mtu == 0;
    if (mtu == 0)
        return report_missing(port->device, error);
    if (!is_ethernet(port->device))
        return error_set(error,
                         "\"%s\" is not an Ethernet interface; a port of kind udp can serve its address",
                         port->device);
    if (!port->mtu && mtu < LIMIT_MTU_MIN)
        return error_set(error, "\"%s\" has an MTU of %u; give the port an mtu of at least %d", port->device,
                         mtu, LIMIT_MTU_MIN);
    if (!process_has_capability(CAP_NET_RAW))
        return error_set(
            error,
            "attaching to \"%s\" needs CAP_NET_RAW. Run tribd as root or grant it that capability; "
            "trib-lab and tribd --local need neither",
            port->device);
    if (!port->mtu)
        plan->pools.mtu = RTE_MIN(mtu, (unsigned)LIMIT_MTU_MAX);
    return true;
}

bool interface_claim(struct interface *interface, const char *name, unsigned mtu,
                     struct dataplane_error *error)
{
    unsigned former_mtu = interface_mtu(name);

    *interface = (struct interface){.name = name, .index = (int)if_nametoindex(name)};
    if (former_mtu < mtu) {
        if (!set_mtu(name, mtu))
            return error_set(error, "cannot raise the MTU of \"%s\" from %u to %u: %s. %s", name, former_mtu,
                             mtu, strerror(errno),
                             errno == EPERM ? "Raise it as root, or grant tribd CAP_NET_ADMIN"
                                            : "Give the port a smaller mtu");
        interface->former_mtu = former_mtu;
    }
    if (!(flags_of(name) & IFF_UP)) {
        if (!set_flag(name, IFF_UP, true))
            return error_set(error, "cannot bring \"%s\" up: %s. Run `ip link set %s up` as root", name,
                             strerror(errno), name);
        interface->was_down = true;
    }
    return true;
}

bool interface_pass_all(struct interface *interface, struct dataplane_error *error)
{
    interface->stripped_tags = strip_tags(interface->name, false);
    interface->was_selective = !(flags_of(interface->name) & IFF_PROMISC);
    return set_flag(interface->name, IFF_PROMISC, true) ||
           error_set(error, "cannot make \"%s\" promiscuous: %s", interface->name, strerror(errno));
}

void interface_hush(struct interface *interface, bool hush)
{
    const char *name = interface->name;

    if (!interface->index || hush == interface->hush_wanted)
        return;
    interface->hush_wanted = hush;
    if (interface->hushed)
        interface->hushed = !set_flag(name, IFF_NOARP, false);
    else if (hush && !(flags_of(name) & IFF_NOARP) && !ask(name, SIOCGIFADDR, &(struct ifreq){0}))
        interface->hushed = set_flag(name, IFF_NOARP, true);
}

bool interface_is_gone(const struct interface *interface)
{
    struct ifreq request = {0};

    if (!interface->index)
        return false;
    return ask(interface->name, SIOCGIFINDEX, &request) ? request.ifr_ifindex != interface->index
                                                        : errno == ENODEV;
}

void interface_restore(struct interface *interface)
{
    if (interface_is_gone(interface))
        return;
    interface_hush(interface, false);
    if (interface->was_selective)
        set_flag(interface->name, IFF_PROMISC, false);
    if (interface->stripped_tags)
        strip_tags(interface->name, true);
    if (interface->was_down)
        set_flag(interface->name, IFF_UP, false);
    if (interface->former_mtu)
        set_mtu(interface->name, interface->former_mtu);
}

static struct sockaddr socket_address(uint32_t ip)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(ip)}};
    struct sockaddr generic;

    memcpy(&generic, &address, sizeof generic);
    return generic;
}

bool interface_set_address(const char *name, struct host_address address, uint32_t gateway,
                           struct dataplane_error *error)
{
    uint32_t mask = (uint32_t)(UINT64_MAX << (32 - address.prefix_length));
    char device[IFNAMSIZ];
    struct rtentry route = {.rt_dst = socket_address(0),
                            .rt_genmask = socket_address(0),
                            .rt_gateway = socket_address(gateway),
                            .rt_flags = RTF_UP | RTF_GATEWAY,
                            .rt_dev = device};

    if (!ask(name, SIOCSIFADDR, &(struct ifreq){.ifr_addr = socket_address(address.ip)}) ||
        !ask(name, SIOCSIFNETMASK, &(struct ifreq){.ifr_netmask = socket_address(mask)}))
        return error_set(error, "cannot give \"%s\" its address: %s", name, strerror(errno));
    snprintf(device, sizeof device, "%s", name);
    return !gateway || control(SIOCADDRT, &route) ||
           error_set(error,
                     "cannot add the default route: %s. The gateway must be another host of the "
                     "port's subnet",
                     strerror(errno));
}
