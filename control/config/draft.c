#include "control/config/draft.h"

#include "control/config/sysfs.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define MEBIBYTE (UINT64_C(1) << 20)
#define HUGEPAGES_ENOUGH (2048 * MEBIBYTE)

enum {
    WORKERS_A_NODE = 4,
    CORES_TO_POLL = 4, /* with fewer, a spinning worker starves the rest of the machine */
};

struct draft {
    FILE *out;
    const struct inventory *inventory;
    const struct nic *ports[DATAPLANE_PORTS];
    unsigned port_count, pci_count;
};

static const char *const excuses[] = {
    [NIC_UNFIT] = "is wireless, has an MTU below 1280, or has a name that this file cannot hold",
    [NIC_STACKED] = "is not a NIC",
    [NIC_MEMBER] = "belongs to a bond or a bridge",
    [NIC_UNDER_ADDRESS] = "lies under an interface that has an IP address",
    [NIC_ADDRESS] = "has an IP address, so the machine may depend on it",
    [NIC_UNDER_DEFAULT] = "lies under the interface that carries the default route",
    [NIC_DEFAULT] = "carries the default route",
};

bool draft_inspect(struct inventory *inventory)
{
    *inventory = (struct inventory){0};
    gethostname(inventory->host_name, sizeof inventory->host_name - 1);
    machine_inspect(&inventory->machine, NULL);
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &inventory->machine.usable))
            continue;
        struct phrase folder = phrase_of("/sys/devices/system/cpu/cpu%u/topology", cpu);
        cpu_set_t siblings = sysfs_cpus(folder.text, "thread_siblings_list");

        CPU_AND(&siblings, &siblings, &inventory->cores);
        if (!CPU_COUNT(&siblings))
            CPU_SET(cpu, &inventory->cores);
    }
    return nics_inspect(&inventory->nics);
}

static struct phrase quoted(const char *text)
{
    struct phrase phrase = {"\""};

    for (; *text; text++)
        phrase_add(&phrase, "%s%c", strchr("\"\\", *text) ? "\\" : "", *text);
    phrase_add(&phrase, "\"");
    return phrase;
}

static void choose_ports(struct draft *draft, bool physical)
{
    const struct nics *nics = &draft->inventory->nics;

    for (const struct nic *nic = nics->all; nic < nics->all + nics->count; nic++) {
        bool pci = nic->kind == PORT_PCI;

        if (nic->ethernet && nic->use == NIC_FREE && nic->physical == physical &&
            draft->port_count < DATAPLANE_PORTS && draft->pci_count + pci <= DATAPLANE_ETHDEVS) {
            draft->ports[draft->port_count++] = nic;
            draft->pci_count += pci;
        }
    }
}

static bool is_port(const struct draft *draft, const struct nic *nic)
{
    for (unsigned i = 0; i < draft->port_count; i++)
        if (draft->ports[i] == nic)
            return true;
    return false;
}

static void write_identity(const struct draft *draft)
{
    const char *name = draft->inventory->host_name;

    fprintf(draft->out,
            "# A switch for this machine, from `tribd --init`. Read it through, and then:\n#\n"
            "#     sudo tribd -c FILE --check\n#     sudo tribd -c FILE\n\n"
            "# Unique among the switches of a fabric.\nname = %s;\n\n",
            quoted(*name && text_is_plain(name) ? name : "tor").text);
    fputs(draft->port_count
              ? "# Change this to a free address in the hosts' subnet. They name it in TRIB_SWITCH.\n"
                "address = \"10.77.255.1\";\n\n"
              : "# To serve other hosts, change this to an address of this machine.\n"
                "address = \"127.0.0.1\";\n\n",
          draft->out);
}

/* From the last core down. The first is left to the control thread and the kernel. */
static void take_cores(struct cpu_list *workers, cpu_set_t *cores, const cpu_set_t *node, unsigned ports)
{
    cpu_set_t near;

    CPU_AND(&near, cores, node);
    unsigned wanted = MIN(MIN(ports, WORKERS_A_NODE), (unsigned)MAX(CPU_COUNT(&near) - 1, 0));
    for (unsigned cpu = CPU_SETSIZE - 1; wanted && workers->count < DATAPLANE_WORKERS; cpu--) {
        if (CPU_ISSET(cpu, &near)) {
            workers->cpus[workers->count++] = cpu;
            CPU_CLR(cpu, cores);
            wanted--;
        }
    }
}

static void choose_workers(const struct draft *draft, struct cpu_list *workers)
{
    const struct numa *numa = &draft->inventory->machine.numa;
    cpu_set_t cores = draft->inventory->cores;

    if (CPU_COUNT(&cores) < CORES_TO_POLL)
        return;
    for (unsigned node = 0; node < numa->count; node++) {
        unsigned ports = 0;

        for (unsigned i = 0; i < draft->port_count; i++)
            ports += draft->ports[i]->node == (int)node;
        take_cores(workers, &cores, &numa->cpus[node], ports);
    }
    if (!workers->count)
        take_cores(workers, &cores, numa->count > 1 ? &numa->cpus[0] : &cores, draft->port_count);
}

static void write_cpus(const struct draft *draft)
{
    const struct numa *numa = &draft->inventory->machine.numa;
    struct cpu_list workers = {0};
    struct phrase list = {""};

    choose_workers(draft, &workers);
    for (unsigned node = 0; numa->count > 1 && node < numa->count; node++)
        if (CPU_COUNT(&numa->cpus[node]))
            fprintf(draft->out, "# NUMA node %u has CPUs %s.\n", node, numa_cpus_text(numa, node).text);
    if (!workers.count) {
        fputs("# One worker, which sleeps when idle. With cores to spare, \"poll\" answers sooner.\n"
              "mode = \"adaptive\";\n\n",
              draft->out);
        return;
    }
    for (unsigned i = workers.count; i--;)
        phrase_list(&list, phrase_of("%u", workers.cpus[i]).text);
    fprintf(draft->out,
            "# Each worker keeps a core of its own, near the NICs, fully busy. With \"adaptive\" it sleeps "
            "when idle.\n"
            "mode = \"poll\";\nworkers = [%s];\n\n",
            list.text);
}

static void write_memory(const struct draft *draft)
{
    const struct machine *machine = &draft->inventory->machine;
    bool huge = draft->pci_count && machine->hugepage_bytes >= HUGEPAGES_ENOUGH;
    uint64_t pool = 1024 * MEBIBYTE;

    while (pool > 16 * MEBIBYTE && pool > (huge ? machine->hugepage_bytes / 4 : machine->memory_bytes / 16))
        pool /= 2;
    fprintf(draft->out,
            "# The engines' memory, which all jobs share.\npool = \"%uM\";\n\n"
            "# Ports of kind \"pci\" should have hugepages; %s of them are free.\nhugepages = %s;\n\n"
            "# Where sequences, locks and durable keys outlast a restart.\n"
            "state_directory = \"/var/lib/tributary\";\n\n",
            (unsigned)(pool / MEBIBYTE), text_size(machine->hugepage_bytes).text, huge ? "true" : "false");
}

static void write_port(const struct draft *draft, unsigned index)
{
    const struct nic *nic = draft->ports[index];
    struct phrase facts = {""};

    if (*nic->driver)
        phrase_list(&facts, nic->driver);
    if (*nic->pci)
        phrase_list(&facts, nic->pci);
    if (nic->node != NODE_ANY)
        phrase_list(&facts, phrase_of("node %d", nic->node).text);
    if (nic->kind != PORT_PCI)
        phrase_list(&facts, nic->link_up ? "link up" : "no link");
    fprintf(draft->out, "    { name = \"p%u\"; kind = \"%s\"; device = %s; }%s # %s\n", index,
            nic->kind == PORT_PCI ? "pci" : "linux", quoted(nic->device).text,
            index + 1 < draft->port_count ? "," : " ", facts.text);
}

static void write_left_out(const struct draft *draft)
{
    const struct nics *nics = &draft->inventory->nics;

    for (const struct nic *nic = nics->all; nic < nics->all + nics->count; nic++) {
        const char *excuse = nic->physical ? "is past the limit on ports" : "is virtual";
        /* A host of containers has hundreds of these. */
        bool plumbing = !nic->physical && nic->master && nic->use < NIC_UNDER_DEFAULT;

        if (!nic->ethernet || plumbing || is_port(draft, nic))
            continue;
        fputs("# Left out: ", draft->out);
        text_write(draft->out, nic->device);
        fprintf(draft->out, " %s.\n", nic->use == NIC_FREE ? excuse : excuses[nic->use]);
    }
}

static void write_ports(const struct draft *draft)
{
    fputs(draft->port_count
              ? "# The switch bridges between all of these. Remove any that is cabled to another network.\n"
              : "# No NIC is free, so the engines get a socket and nothing is bridged.\n",
          draft->out);
    write_left_out(draft);
    fputs("ports = (\n", draft->out);
    for (unsigned i = 0; i < draft->port_count; i++)
        write_port(draft, i);
    if (!draft->port_count)
        fputs("    { name = \"net\"; kind = \"udp\"; }\n", draft->out);
    fputs(");\n", draft->out);
}

unsigned draft_write(FILE *out, const struct inventory *inventory)
{
    struct draft draft = {.out = out, .inventory = inventory};

    choose_ports(&draft, true);
    if (!draft.port_count)
        choose_ports(&draft, false);
    write_identity(&draft);
    write_cpus(&draft);
    write_memory(&draft);
    write_ports(&draft);
    return draft.port_count;
}
