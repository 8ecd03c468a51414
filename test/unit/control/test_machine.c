#include "control/config/draft.h"
#include "test/unit/control/cases.h"

#include <stdlib.h>

#define MIB (UINT64_C(1) << 20)

static struct conf *conf;
static struct machine machine;
static struct placement placement;

static cpu_set_t from_mask(unsigned mask)
{
    cpu_set_t set;

    CPU_ZERO(&set);
    for (unsigned cpu = 0; cpu < 32; cpu++)
        if (mask >> cpu & 1)
            CPU_SET(cpu, &set);
    return set;
}

static void list_mask(struct cpu_list *list, unsigned mask)
{
    for (unsigned cpu = 0; cpu < 32; cpu++)
        if (mask >> cpu & 1)
            list->cpus[list->count++] = cpu;
}

static void assert_cpus(const cpu_set_t *cpus, const char *expected)
{
    char *text = machine_cpu_text(cpus);

    ck_assert_str_eq(text, expected);
    free(text);
}

static void create(void)
{
    conf = conf_create();
    machine = (struct machine){.inherited = from_mask(0xf),
                               .usable = from_mask(0xf),
                               .memory_bytes = 1024 * MIB,
                               .memory_limit = "the limit"};
}

static void destroy(void)
{
    conf_destroy(conf);
}

/* On a machine with CPUs 0-3. */
static const struct {
    enum conf_mode mode;
    unsigned inherited, workers, control_cpus;
    const char *first_worker, *control;
    bool warns;
} layouts[] = {
    {CONF_POLL, 0xf, 0, 0, "3", "0-2", false},       {CONF_POLL, 0xf, 0x2, 0, "1", "0,2-3", false},
    {CONF_POLL, 0x3, 0x8, 0, "3", "0-1", false},     {CONF_POLL, 0x1, 0x1, 0, "0", "1-3", false},
    {CONF_POLL, 0xf, 0x2, 0x3, "1", "0", false},     {CONF_POLL, 0xf, 0x2, 0x2, "1", "1", true},
    {CONF_POLL, 0xf, 0xf, 0, "0", "0-3", true},      {CONF_ADAPTIVE, 0x6, 0, 0, "1-2", "1-2", false},
    {CONF_ADAPTIVE, 0xf, 0x2, 0x2, "1", "1", false},
};

START_TEST(control_keeps_off_spinning_workers)
{
    conf->mode = layouts[_i].mode;
    machine.inherited = from_mask(layouts[_i].inherited);
    list_mask(&conf->workers, layouts[_i].workers);
    list_mask(&conf->control_cpus, layouts[_i].control_cpus);
    ck_assert(machine_place(&machine, conf, 0, &placement));
    assert_cpus(&placement.workers[0], layouts[_i].first_worker);
    assert_cpus(&placement.control, layouts[_i].control);
    ck_assert((placement.warnings[WARNING_CROWDING].text[0] != 0) == layouts[_i].warns);
}

START_TEST(polling_on_one_cpu_warns)
{
    conf->workers = (struct cpu_list){2, {1, 1}};
    ck_assert(machine_place(&machine, conf, 0, &placement));
    assert_contains(placement.warnings[WARNING_CROWDING].text, "polling workers share a CPU");
}

START_TEST(a_missing_cpu_lists_the_others)
{
    list_mask(_i ? &conf->workers : &conf->control_cpus, 0x10);
    ck_assert(!machine_place(&machine, conf, 0, &placement));
    assert_contains(conf->error, _i ? "workers: CPU 4 is missing" : "control_cpus: CPU 4 is missing");
    assert_contains(conf->error, "choose from: 0-3");
}

START_TEST(memory_must_fit)
{
    machine.memory_bytes = 388 * MIB;
    ck_assert(machine_place(&machine, conf, 100 * MIB, &placement));
    ck_assert_uint_eq(placement.memory_bytes, 388 * MIB);
    ck_assert(!machine_place(&machine, conf, 101 * MIB, &placement));
    assert_contains(conf->error, "needs 390 MiB of memory (256 MiB for the pool), but the limit allows 388");
}

START_TEST(missing_hugepages_are_counted)
{
    conf->hugepages = true;
    machine.memory_bytes = 0;
    machine.hugepage_bytes = 300 * MIB;
    ck_assert(!machine_place(&machine, conf, 100 * MIB, &placement));
    assert_contains(conf->error, "but 300 MiB are free; add 44 pages");
    machine.hugepage_bytes += 88 * MIB;
    ck_assert(machine_place(&machine, conf, 100 * MIB, &placement));
}

/* Nodes 0 and 1 have CPUs 0-1 and 2-3. Each letter is a port: its node, or - for none. */
static void two_nodes(const char *ports)
{
    machine.numa = (struct numa){.count = 2, .cpus = {from_mask(0x3), from_mask(0xc)}};
    for (; *ports; ports++) {
        machine.numa.port_nodes[conf->port_count] = *ports == '-' ? NODE_ANY : *ports - '0';
        snprintf(conf->ports[conf->port_count].config.name, PORT_NAME_MAX, "p%u", conf->port_count);
        conf->port_count++;
    }
}

static const struct {
    const char *ports;
    unsigned workers;
    int home;
    const char *first_worker, *control, *warning;
} spreads[] = {
    {"00", 0, 0, "1", "0", ""},
    {"-1", 0, 1, "3", "2", ""},
    {"--", 0, NODE_ANY, "3", "0-2", ""},
    {"--", 0x4, 1, "2", "3", ""},
    {"11", 0xc, 1, "2", "0-1", ""},
    {"-1", 0x2, 1, "1", "2-3",
     "\"p1\" is on NUMA node 1, which has no worker, so its packets cross nodes; give workers a CPU from "
     "2-3"},
    {"00", 0xa, 0, "1", "0", "a worker is on NUMA node 1, which has no port"},
    {"011", 0xa, 1, "1", "2", "port \"p0\" is on NUMA node 0 and port \"p1\" is on NUMA node 1"},
};

START_TEST(threads_follow_the_nics)
{
    two_nodes(spreads[_i].ports);
    list_mask(&conf->workers, spreads[_i].workers);
    ck_assert(machine_place(&machine, conf, 0, &placement));
    ck_assert_int_eq(placement.home_node, spreads[_i].home);
    assert_cpus(&placement.workers[0], spreads[_i].first_worker);
    assert_cpus(&placement.control, spreads[_i].control);
    assert_contains(placement.warnings[WARNING_CROSSING].text, spreads[_i].warning);
    ck_assert(!*placement.warnings[WARNING_CROSSING].text == !*spreads[_i].warning);
}

START_TEST(hugepages_follow_the_nics)
{
    two_nodes("011");
    conf->hugepages = true;
    machine.hugepage_bytes = 1024 * MIB;
    machine.numa.hugepage_bytes[0] = 724 * MIB;
    machine.numa.hugepage_bytes[1] = 300 * MIB;
    ck_assert(machine_place(&machine, conf, 100 * MIB, &placement));
    assert_contains(placement.warnings[WARNING_MEMORY].text,
                    "add 44 pages to /sys/devices/system/node/node1/");
    ck_assert(!placement.node_bytes[0] && !placement.node_bytes[1]);
    machine.numa.hugepage_bytes[1] = 388 * MIB;
    ck_assert(machine_place(&machine, conf, 100 * MIB, &placement));
    ck_assert_str_eq(placement.warnings[WARNING_MEMORY].text, "");
    ck_assert(placement.node_bytes[0] == 100 * MIB && placement.node_bytes[1] == 388 * MIB);
}

START_TEST(a_draft_takes_whole_cores_near_the_nics)
{
    struct nic nics[] = {
        {.device = "eno1",
         .kind = PORT_LINUX,
         .use = NIC_DEFAULT,
         .ethernet = true,
         .physical = true,
         .node = 0},
        {.device = "ens1", .kind = PORT_LINUX, .ethernet = true, .physical = true, .node = 1},
        {.device = "0000:af:00.0", .kind = PORT_PCI, .ethernet = true, .physical = true, .node = 1},
    };
    struct inventory inventory = {.machine = machine, .cores = from_mask(0xff), .nics = {nics, 3}};
    char text[4096] = "";
    FILE *out = fmemopen(text, sizeof text, "w");

    inventory.machine.numa = (struct numa){.count = 2, .cpus = {from_mask(0x5555), from_mask(0xaaaa)}};
    inventory.machine.hugepage_bytes = 8192 * MIB;
    ck_assert_uint_eq(draft_write(out, &inventory), 2);
    fclose(out);
    assert_contains(text, "\nmode = \"poll\";\nworkers = [5, 7];\n");
    assert_contains(text, "\npool = \"1024M\";\n");
    assert_contains(text, "\nhugepages = true;\n");
}

START_TEST(looking_leaves_the_affinity_alone)
{
    cpu_set_t one;
    cpu_set_t after;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
    machine_inspect(&machine, NULL);
    sched_getaffinity(0, sizeof after, &after);
    ck_assert(CPU_EQUAL(&one, &after) && CPU_EQUAL(&one, &machine.inherited));
    ck_assert(machine.memory_bytes > MIB && machine.memory_bytes < UINT64_C(1) << 50);
}

Suite *unit_suite(void)
{
    TCase *tcase = tcase_create("machine");

    tcase_add_checked_fixture(tcase, create, destroy);
    ADD_ROWS(tcase, control_keeps_off_spinning_workers, layouts);
    tcase_add_test(tcase, polling_on_one_cpu_warns);
    tcase_add_loop_test(tcase, a_missing_cpu_lists_the_others, 0, 2);
    tcase_add_test(tcase, memory_must_fit);
    tcase_add_test(tcase, missing_hugepages_are_counted);
    ADD_ROWS(tcase, threads_follow_the_nics, spreads);
    tcase_add_test(tcase, hugepages_follow_the_nics);
    tcase_add_test(tcase, a_draft_takes_whole_cores_near_the_nics);
    tcase_add_test(tcase, looking_leaves_the_affinity_alone);
    return suite_of("machine", tcase);
}
