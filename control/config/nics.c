/* Links and routes come from netlink, because /sys may show another network namespace and /proc/net/route
 * shows one table and one next hop. */
#include "control/config/nics.h"

#include "control/config/numa.h"
#include "control/config/sysfs.h"

#include <errno.h>
#include <glob.h>
#include <libmnl/libmnl.h>
#include <linux/if.h>
#include <linux/if_arp.h>
#include <linux/rtnetlink.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COPY(field, text) snprintf(field, sizeof(field), "%.*s", (int)sizeof(field) - 1, text)

static struct nic *add_nic(struct nics *nics)
{
    struct nic *all = reallocarray(nics->all, nics->count + 1, sizeof *all);

    if (!all)
        return NULL;
    nics->all = all;
    all[nics->count] = (struct nic){.node = NODE_ANY};
    return &all[nics->count++];
}

static const struct nlattr *find_in(const void *start, const void *end, unsigned type)
{
    for (const struct nlattr *each = start; mnl_attr_ok(each, (int)((const char *)end - (const char *)each));
         each = mnl_attr_next(each))
        if (mnl_attr_get_type(each) == type)
            return each;
    return NULL;
}

static const struct nlattr *find(const struct nlmsghdr *message, size_t header_size, unsigned type)
{
    return find_in(mnl_nlmsg_get_payload_offset(message, header_size), mnl_nlmsg_get_payload_tail(message),
                   type);
}

static unsigned number_of(const struct nlattr *attribute)
{
    return attribute ? mnl_attr_get_u32(attribute) : 0;
}

static const char *text_of(const struct nlattr *attribute)
{
    return attribute ? mnl_attr_get_str(attribute) : "";
}

static int node_of(const struct nic *nic)
{
    struct port_config port = {.kind = nic->kind};

    memcpy(port.device, nic->device, sizeof port.device);
    return numa_node_of_port(&port);
}

static void look_at_hardware(struct nic *nic)
{
    struct phrase folder = phrase_of("/sys/class/net/%s", nic->device);
    struct phrase device = phrase_of("%s/device", folder.text);

    nic->physical =
        sysfs_number(folder.text, "ifindex", "", 0) == nic->index && access(device.text, F_OK) == 0;
    if (!nic->physical)
        return;
    nic->node = node_of(nic);
    COPY(nic->driver, sysfs_link(device.text, "driver").text);
    if (strcmp(sysfs_link(device.text, "subsystem").text, "pci") == 0)
        COPY(nic->pci, sysfs_link(folder.text, "device").text);
    if (access(phrase_of("%s/phy80211", folder.text).text, F_OK) == 0)
        nic->use = NIC_UNFIT;
}

static int take_link(const struct nlmsghdr *message, void *nics)
{
    const struct ifinfomsg *link = mnl_nlmsg_get_payload(message);
    const struct nlattr *info = find(message, sizeof *link, IFLA_LINKINFO);
    const char *kind =
        text_of(info ? find_in(mnl_attr_get_payload(info), mnl_attr_next(info), IFLA_INFO_KIND) : NULL);
    struct nic *nic = add_nic(nics);

    if (!nic)
        return MNL_CB_ERROR;
    COPY(nic->device, text_of(find(message, sizeof *link, IFLA_IFNAME)));
    COPY(nic->driver, kind);
    nic->kind = PORT_LINUX;
    nic->ethernet = link->ifi_type == ARPHRD_ETHER;
    nic->link_up = link->ifi_flags & IFF_LOWER_UP;
    nic->index = (unsigned)link->ifi_index;
    nic->master = number_of(find(message, sizeof *link, IFLA_MASTER));
    if (!find(message, sizeof *link, IFLA_LINK_NETNSID))
        nic->lower = number_of(find(message, sizeof *link, IFLA_LINK));
    look_at_hardware(nic);
    if (number_of(find(message, sizeof *link, IFLA_MTU)) < LIMIT_MTU_MIN || !text_is_plain(nic->device))
        nic->use = NIC_UNFIT;
    if (!nic->physical && *kind && strcmp(kind, "veth") != 0 && strcmp(kind, "tun") != 0)
        nic->use = NIC_STACKED;
    if (nic->master)
        nic->use = NIC_MEMBER;
    return MNL_CB_OK;
}

static bool rides_on(const struct nic *upper, const struct nic *nic)
{
    if (nic->master == upper->index || nic->index == upper->lower)
        return true;
    return *upper->pci && *nic->pci &&
           strcmp(sysfs_link(phrase_of("/sys/bus/pci/devices/%s", upper->pci).text, "physfn").text,
                  nic->pci) == 0;
}

static void mark(struct nics *nics, unsigned index, enum nic_use use)
{
    for (struct nic *nic = nics->all; nic < nics->all + nics->count; nic++)
        if (nic->index == index && nic->use < use)
            nic->use = use;
}

/* Hands a use down through VLANs, bonds, bridges and virtual functions, however they are stacked. */
static bool spread(struct nics *nics)
{
    bool changed = false;

    for (const struct nic *upper = nics->all; upper < nics->all + nics->count; upper++) {
        enum nic_use use = upper->use >= NIC_UNDER_DEFAULT ? NIC_UNDER_DEFAULT : NIC_UNDER_ADDRESS;

        for (struct nic *nic = nics->all; upper->use >= use && nic < nics->all + nics->count; nic++) {
            if (nic->use < use && rides_on(upper, nic)) {
                nic->use = use;
                changed = true;
            }
        }
    }
    return changed;
}

static int take_address(const struct nlmsghdr *message, void *nics)
{
    const struct ifaddrmsg *address = mnl_nlmsg_get_payload(message);

    if (address->ifa_scope < RT_SCOPE_LINK)
        mark(nics, address->ifa_index, NIC_ADDRESS);
    return MNL_CB_OK;
}

static int take_route(const struct nlmsghdr *message, void *nics)
{
    const struct rtmsg *route = mnl_nlmsg_get_payload(message);
    const struct nlattr *hops = find(message, sizeof *route, RTA_MULTIPATH);

    if (route->rtm_dst_len || route->rtm_type != RTN_UNICAST)
        return MNL_CB_OK;
    mark(nics, number_of(find(message, sizeof *route, RTA_OIF)), NIC_DEFAULT);
    for (size_t at = 0; hops && at + sizeof(struct rtnexthop) <= mnl_attr_get_payload_len(hops);) {
        const struct rtnexthop *hop = (const void *)((const char *)mnl_attr_get_payload(hops) + at);

        mark(nics, (unsigned)hop->rtnh_ifindex, NIC_DEFAULT);
        at += RTNH_ALIGN(hop->rtnh_len);
    }
    return MNL_CB_OK;
}

static bool dump(uint16_t type, size_t header_size, mnl_cb_t take, struct nics *nics)
{
    _Alignas(struct nlmsghdr) char buffer[32768];
    struct mnl_socket *netlink = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC);
    struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);

    if (!netlink)
        return false;
    request->nlmsg_type = type;
    request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
    mnl_nlmsg_put_extra_header(request, header_size);
    int result = mnl_socket_sendto(netlink, request, request->nlmsg_len) < 0 ? MNL_CB_ERROR : MNL_CB_OK;
    while (result == MNL_CB_OK) {
        ssize_t length = mnl_socket_recvfrom(netlink, buffer, sizeof buffer);

        result = length <= 0 ? MNL_CB_ERROR : mnl_cb_run(buffer, (size_t)length, 0, 0, take, nics);
    }
    int cause = errno;
    mnl_socket_close(netlink);
    errno = cause;
    return result == MNL_CB_STOP;
}

static bool take_pci_device(struct nics *nics, const char *folder)
{
    struct phrase driver = sysfs_link(folder, "driver");

    if (strncmp(sysfs_field(folder, "class", "").text, "0x0200", strlen("0x0200")) != 0 ||
        (strcmp(driver.text, "vfio-pci") != 0 && !strstr(driver.text, "uio")))
        return true;
    struct nic *nic = add_nic(nics);
    if (!nic)
        return false;
    *nic = (struct nic){.kind = PORT_PCI, .ethernet = true, .physical = true};
    COPY(nic->device, basename(folder));
    COPY(nic->driver, driver.text);
    nic->node = node_of(nic);
    return true;
}

bool nics_inspect(struct nics *nics)
{
    glob_t devices;

    *nics = (struct nics){0};
    bool good = dump(RTM_GETLINK, sizeof(struct ifinfomsg), take_link, nics) &&
                dump(RTM_GETADDR, sizeof(struct ifaddrmsg), take_address, nics) &&
                dump(RTM_GETROUTE, sizeof(struct rtmsg), take_route, nics);
    while (good && spread(nics))
        continue;
    if (!good || glob("/sys/bus/pci/devices/*", 0, NULL, &devices) != 0)
        return good;
    for (size_t i = 0; good && i < devices.gl_pathc; i++)
        good = take_pci_device(nics, devices.gl_pathv[i]);
    globfree(&devices);
    return good;
}
