#include "control/config/describe.h"
#include "test/unit/control/cases.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define ADDRESS "address = \"10.0.0.1\";\n"
#define RING "{ name = \"p0\"; kind = \"ring\"; }"
#define BASE ADDRESS "ports = ( " RING " );\n"
#define PORT(settings) ADDRESS "ports = ( { name = \"p0\"; kind = \"ring\";\n" settings " } );"
#define HOST(settings) PORTS("kind = \"ring\"", "kind = \"host\"; device = \"h\"; " settings)
#define MAC(text, rest) "{ mac = \"" text "\"; port = \"p0\"; " rest " }"
#define PORTS(first, second) ADDRESS "ports = ( { name = \"a\"; " first " },\n{ name = \"b\"; " second " } );"

static struct conf *conf;

static void create(void)
{
    conf = conf_create();
}

static void destroy(void)
{
    conf_destroy(conf);
}

static bool load_bytes(const void *bytes, size_t length)
{
    static char path[32];
    int fd = memfd_create("conf", 0);

    ck_assert_int_eq(write(fd, bytes, length), length);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    destroy();
    create();
    bool loaded = conf_load(conf, path);
    close(fd);
    return loaded;
}

static bool load(const char *text)
{
    return load_bytes(text, strlen(text));
}

START_TEST(defaults_agree_with_the_protocol)
{
    ck_assert_msg(load(BASE "parents = ({ address = \"10.0.0.2\"; port = \"p0\"; });"), "%s", conf->error);
    ck_assert_str_eq(conf->name, "10.0.0.1");
    ck_assert_uint_eq(conf->udp_port, DEFAULT_UDP_PORT);
    ck_assert_uint_eq(conf->parents[0].udp_port, DEFAULT_UDP_PORT);
    ck_assert_uint_eq(conf->uplink_timeout_ms, DEFAULT_UPLINK_TIMEOUT_MS);
    ck_assert_uint_eq(conf->pool_bytes, 256 << 20);
    ck_assert_uint_eq(conf->max_connections, 4096);
    ck_assert_uint_eq(conf->ageing_s, 300);
    ck_assert_uint_eq(conf_workers(conf), 1);
    ck_assert_str_eq(conf->control_socket, CHANNEL_DEFAULT_PATH);
    ck_assert(conf->mode == CONF_POLL && !conf->hugepages);
}

START_TEST(every_setting_arrives)
{
    static struct dataplane_config out;

    ck_assert_msg(
        load(
            ADDRESS
            "name = \"r\u00e4ck #1 \\\"A\\\"\"; udp_port = 0x2000; mode = \"adaptive\";\n"
            "workers = [3, 3, 5]; control_cpus = (1); hugepages = TRUE; ageing = 9;\n"
            "pool = 5368709120; max_connections = 10L; uplink_timeout = 0.29;\n"
            "control_socket = \"s\"; /* 99999999999999999999 \" */\n"
            "ports = [ { name = \"a\"; kind = \"pci\"; device = \"3B:00.1\"; mtu = 9000 },\n"
            "  { name : \"b\", kind = \"pcap\", input = \"i\", output = \"o\" }, ];\n"
            "parents = ( { address = \"10.0.0.2\"; port = \"b\"; udp_port = 99; } );\n"
            "fabric_key_file = \"f\";"
            "tenants = ( { name = \"t\"; key_file = \"k\"; quota = \"4G\"; priority = -2; } ); # no newline"),
        "%s", conf->error);
    conf_to_dataplane(conf, &out);
    ck_assert_str_eq(conf->name, "r\u00e4ck #1 \"A\"");
    ck_assert(out.ip == 0x0a000001 && out.udp_port == 8192 && out.adaptive && out.workers == 3);
    ck_assert(out.ageing_s == 9 && out.max_connections == 10 && out.port_count == 2 && conf->hugepages);
    ck_assert(conf->workers.cpus[2] == 5 && conf->control_cpus.cpus[0] == 1);
    ck_assert_uint_eq(conf->pool_bytes, UINT64_C(5) << 30);
    ck_assert_uint_eq(conf->uplink_timeout_ms, 290);
    ck_assert_str_eq(out.ports[0].device, "0000:3b:00.1");
    ck_assert(out.ports[0].mtu == 9000 && out.ports[1].mtu == 0 && out.ports[1].kind == PORT_PCAP);
    ck_assert(out.ports[1].input[0] == 'i' && out.ports[1].output[0] == 'o');
    ck_assert(out.parents[0].ip == 0x0a000002 && out.parents[0].port == 1 && out.parents[0].udp_port == 99);
    ck_assert(conf->tenants[0].quota_bytes == UINT64_C(4) << 30 && conf->tenants[0].priority == -2);
}

START_TEST(the_bridges_settings_arrive)
{
    static struct dataplane_config out;

    ck_assert_msg(load(ADDRESS "ports = ( { name = \"p0\"; kind = \"ring\"; vlan = 7; trunk = [10, \"20 - "
                               "21, 4094\"]; outside = true; },\n"
                               "{ name = \"p1\"; kind = \"af_xdp\"; device = \"e\"; outside = true; engines "
                               "= true; optional = true;\n"
                               "  storm_limit = 50; ecn_threshold = \"3K\"; lldp = false; },\n"
                               "{ name = \"p2\"; kind = \"host\"; device = \"h\"; address = \"10.0.0.9/23\"; "
                               "gateway = \"10.0.1.1\"; } );\n"
                               "static_macs = (" MAC("02-AB-00-00-00-01", "") "," MAC("02ab.0000.0001",
                                                                                      "vlan = 20") ");"),
                  "%s", conf->error);
    conf_to_dataplane(conf, &out);
    for (unsigned vlan = 0; vlan < VLAN_IDS; vlan++)
        ck_assert(vlan_set_has(&out.ports[0].trunk, vlan) ==
                  (vlan == 10 || vlan == 20 || vlan == 21 || vlan == 4094));
    ck_assert(out.ports[0].no_engines && !out.ports[1].no_engines && !out.ports[2].no_engines);
    ck_assert(out.ports[0].lldp && out.ports[0].loop_detection && !out.ports[1].lldp &&
              out.ports[1].optional);
    ck_assert(out.ports[1].storm_limit == 50 && out.ports[1].ecn_threshold_bytes == 3072);
    ck_assert(out.ports[2].address.ip == 0x0a000009 && out.ports[2].address.prefix_length == 23);
    ck_assert(out.static_macs[0].mac == 0x02ab00000001 && out.static_macs[1].mac == 0x02ab00000001);
    ck_assert(out.static_mac_count == 2 && out.static_macs[0].vlan == 7 && out.static_macs[1].vlan == 20);
}

#define RING1 "{ name = \"p1\"; kind = \"ring\"; }"
#define PARENT "parents = ({ address = \"10.0.0.2\"; port = \"p0\"; });"

/* Two files, the settings that differ, and those of them that need a restart. */
static const char *const edits[][4] = {
    {BASE, BASE "ageing = 300; pool = 268435456; name = \"10.0.0.1\";", "", ""},
    {ADDRESS "ports = (" RING "," RING1 ");", ADDRESS "ports = (" RING1 "," RING ");", "", ""},
    {PORT("trunk = [1, 2, 3]"), PORT("trunk = \"1-3\""), "", ""},
    {BASE, BASE "ageing = 1; pool = \"1G\"; workers = [1];", "workers, pool, ageing", "workers, pool"},
    {BASE, PORT("mtu = 1400; outside = true"), "ports[p0].mtu, ports[p0].outside, ports[p0].engines", ""},
    {BASE PARENT, PORT("mtu = 1400; vlan = 2") PARENT, "ports[p0].mtu, ports[p0].vlan", "ports[p0].mtu"},
    {BASE, BASE PARENT, "parents[0]", "parents[0]"},
    {BASE, ADDRESS "ports = (" RING1 ");", "ports[p0], ports[p1]", ""},
    {BASE, ADDRESS "ports = ({ name = \"p0\"; kind = \"udp\"; });", "ports[p0].kind", "ports[p0].kind"},
    {BASE, BASE "static_macs = (" MAC("02:00:00:00:00:01", "") ");", "static_macs[02:00:00:00:00:01@1]", ""},
};

START_TEST(changes_are_named)
{
    struct phrase names = {""}, restart = {""};

    ck_assert(load(edits[_i][0]));
    struct conf *old = conf;
    create();
    ck_assert_msg(load(edits[_i][1]), "%s", conf->error);
    json_t *rows = describe_changes(old, conf, &restart);
    for (size_t i = 0; i < json_array_size(rows); i++)
        phrase_list(&names, json_string_value(json_object_get(json_array_get(rows, i), "setting")));
    ck_assert_str_eq(names.text, edits[_i][2]);
    ck_assert_str_eq(restart.text, edits[_i][3]);
    json_decref(rows);
    conf_destroy(old);
}

START_TEST(a_programs_settings_arrive_as_text)
{
    static const char *const values[] = {"x y", "5000000000", "0.25", "true"};

    ck_assert_msg(load(BASE "programs = ({ file = \"/lib/sum.so\";"
                            "settings = { a = \"x y\"; b = 5000000000; c = 0.25; d = TRUE; }; });"),
                  "%s", conf->error);
    ck_assert_str_eq(conf->programs[0].name, "sum");
    for (size_t i = 0; i < sizeof values / sizeof *values; i++)
        ck_assert_str_eq(conf->programs[0].settings.all[i].value, values[i]);
    ck_assert(!conf->http.port && !conf->sflow.collector && !conf->dpdk_telemetry);
}

static const char *const faults[][2] = {
    {"", ": this switch has no address; add"},
    {ADDRESS, ": this switch has no ports"},
    {BASE "http_address = \"0.0.0.0\";", ":3: http_address needs http_port"},
    {BASE "http_port = 80; http_host = \"http://tor\";", ":3: http_host \"http://tor\" is not a host name"},
    {BASE "sflow_sampling = 10;", ":3: sflow_sampling needs sflow_collector"},
    {BASE "sflow_collector = \"0.0.0.0\";", ":3: sflow_collector 0.0.0.0 names no machine"},
    {BASE "programs = ({ file = \"a\"; },\n{ file = \"./a.so\"; });",
     ":4: program \"a\" is already listed on line 3"},
    {BASE "programs = ({ file = \"a/\"; });", ":3: \"a/\" does not give this program a name"},
    {BASE "programs = ({ file = \"a\"; quota = \"1G\"; });", ":3: program \"a\": its quota of 1 GiB is more"},
    {BASE "programs = ({ file = \"a\"; settings = [1]; });", ":3: settings must be a group in { }"},
    {BASE "programs = ({ file = \"a\"; settings = { b = [1]; }; });", ":3: b must be text in double quotes"},
    {BASE "worker = [1];", ":3: unknown setting \"worker\"; did you mean \"workers\"?"},
    {BASE "aging = 1;", ":3: unknown setting \"aging\"; did you mean \"ageing\"?"},
    {BASE "colour = 1;", ":3: unknown setting \"colour\"; choose from: name, address"},
    {BASE "mtu = 9000;", ":3: mtu is not a setting of a switch; it belongs in an entry of ports"},
    {BASE "mode = \"adaptve\";", ":3: unknown mode \"adaptve\"; did you mean \"adaptive\"?"},
    {BASE "mode = poll;", ":3: poll is not a number, true or false"},
    {BASE "mode = 'poll';", ":3: text needs straight double quotes"},
    {BASE "mode = \u201cpoll\u201d;", ":3: text needs straight double quotes"},
    {BASE "mode = \"poll;\nname = \"x\";", ":3: a closing \" is missing"},
    {BASE "mode \"poll\";", ":3: mode is not followed by ="},
    {BASE "\"mode\" = \"poll\";", ":3: \"mode\" is out of place"},
    {BASE "name = \"a\" \"b\";", ":3: \"b\" is out of place"},
    {BASE "name = \"a\\x00b\";", ":3: text cannot hold \\x00"},
    {BASE "name = \"a\\nb\";", "holds a control character"},
    {BASE "name = \"caf\xe9\";", "is not UTF-8"},
    {BASE "name = \"\";", ":3: name must not be empty"},
    {BASE "name = 5;", ":3: name must be text in double quotes"},
    {BASE "name =\n", ": the file ends in the middle of a setting"},
    {BASE "name = ;", ":3: syntax error in `name = ;`"},
    {BASE "address = \"10.0.0.2\";", ":3: duplicate setting name"},
    {BASE "hugepages = 1;", ":3: hugepages must be true or false"},
    {BASE "udp_port = \"7640\";", ":3: udp_port must be a whole number"},
    {BASE "udp_port = 65520;", ":3: udp_port is 65520; it must be from 1 to 65519"},
    {BASE "udp_port = 4294974936;", ":3: udp_port is 4294974936;"}, /* 2^32 + 7640 */
    {BASE "udp_port = 0x100001DD8;", ":3: udp_port is 4294974936;"},
    {BASE "udp_port = 18446744073709559256;", ":3: 18446744073709559256 is too large"},
    {BASE "max_connections = 4,096;", ":3: 096 stands where a setting's name should"},
    {BASE "max_connections = 4.096;", ":3: max_connections must be a whole number"},
    {BASE "uplink_timeout = 2000000;", "it must be from 0.05 to 86400 seconds"},
    {BASE "pool = 256M;", "need double quotes, as in \"256M\""},
    {BASE "pool = 256;", ":3: pool is 256 B; it must be from 64 KiB"},
    {BASE "pool = -1;", ":3: pool must be a size"},
    {BASE "pool = \"1,5G\";", ":3: pool \"1,5G\" is not a size"},
    {BASE "workers = 2;", ":3: workers must be a list of CPU numbers"},
    {BASE "workers = [];", ":3: workers must not be empty"},
    {BASE "workers = [4294967297];", ":3: workers names CPU 4294967297"},
    {BASE "workers = [0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0];", ":3: workers has 17 entries; the limit is 16"},
    {BASE "/* pool = \"1G\";\n", ":3: this comment is never closed"},
    {BASE "@include \"other\"", ":3: @include is not supported"},
    {BASE "tenants = (\n{ name = \"a\"; }\n", ":3: this ( is never closed"},
    {BASE "tenants = ( { name = \"a\";\n);", ":4: this ) does not close the { of line 3"},
    {BASE "}", ":3: this } closes nothing"},
    {BASE "tenants = (((((((((", ":3: brackets are nested too deeply"},
    {BASE "spaces = ({ name = \"a\"; },\n{ name = \"a\"; });",
     ":4: space \"a\" is already defined on line 3"},
    {BASE "spaces = ({ name = \"volatile\"; durable = true; });", ":3: space \"volatile\" is never durable"},
    {BASE "spaces = ({ name = \"a\"; home_udp_port = 9; });", ":3: home_udp_port needs a home"},
    {BASE "home = \"10.0.0.1\";", ":3: this switch is named as a home, so it needs a state_directory"},
    {BASE "home = \"0.0.0.0\";", ":3: home 0.0.0.0 names no switch"},
    {BASE "tenants = { name = \"a\"; };", ":3: tenants must be a list"},
    {BASE "tenants = ({ name = \"a\"; key_file = \"k\"; },\n{ name = \"a\"; key_file = \"k\"; });",
     ":4: tenant \"a\" is already defined on line 3"},
    {BASE "tenants = ({ name = \"a\"; key_file = \"k\"; quota = \"1G\"; });",
     ":3: tenant \"a\": its quota of 1 GiB is more"},
    {BASE "tenants = ({ name = \"a\"; });", ":3: this tenant has no key_file"},
    {BASE "fabric_key_file = \"k\";", ":3: fabric_key_file needs tenants"},
    {BASE "parents = ({ address = \"10.0.0.2\";\nport = \"p9\"; });",
     ":4: parent 10.0.0.2: there is no port \"p9\"; did you mean \"p0\"?"},
    {BASE "parents = ({ address = \"10.0.0.1\"; port = \"p0\"; });", ":3: parent 10.0.0.1 is this switch"},
    {BASE
     "parents = ({ address = \"10.0.0.2\"; port = \"p0\"; },\n{ address = \"10.0.0.2\"; port = \"p0\"; });",
     ":4: parent 10.0.0.2 is already listed on line 3"},
    {"address = \"10.0.0.1/24\";", ":1: address \"10.0.0.1/24\" is not an IPv4 address"},
    {"address = \"224.0.0.1\";", ":1: address 224.0.0.1 is a multicast"},
    {"address = \"127.0.0.1\"; ports = (" RING ");", ":1: address 127.0.0.1 cannot be reached"},
    {ADDRESS "ports = (" RING ",\n" RING ");", ":3: port \"p0\" is already defined on line 2"},
    {ADDRESS "ports = (" RING "\n" RING ");", ":3: syntax error"},
    {PORTS("kind = \"ring\"", ""), ":3: this port has no kind"},
    {PORTS("kind = \"ring\"", "pool = 1"), ":3: pool is not a setting of a port; move it to the top level"},
    {PORTS("kind = \"ring\"", "kind = \"linux\""), ":3: port \"b\": a linux port needs a device"},
    {PORTS("kind = \"ring\"", "kind = \"ring\"; mtu = 9001"),
     ":3: mtu is 9001; it must be from 1280 to 9000"},
    {PORTS("kind = \"ring\"", "kind = \"udp\"; device = \"e\""), ":3: port \"b\": a udp port has no device"},
    {PORTS("kind = \"ring\"", "kind = \"ring\"; input = \"f\""),
     ":3: port \"b\": a ring port has no input; remove it, or choose a kind from: pcap"},
    {PORTS("kind = \"ring\"", "kind = \"pci\"; device = \"eth0\""), "\"eth0\" is not a PCI address"},
    {PORTS("kind = \"ring\"", "kind = \"tap\"; device = \"sixteen-letters-\""), "is not an interface name"},
    {PORT("vlans = [1]"), ":3: unknown setting \"vlans\"; did you mean \"vlan\"?"},
    {PORT("vlan = 4095"), ":3: vlan is 4095; it must be from 1 to 4094"},
    {PORT("trunk = []"), ":3: trunk must be at least one VLAN"},
    {PORT("trunk = [0]"), ":3: trunk names VLAN 0"},
    {PORT("trunk = \"1-4294967297\""), ":3: trunk names VLAN 4294967297"},
    {PORT("trunk = \"9-8\""), ":3: trunk has the range 9-8"},
    {PORT("trunk = \"10 20\""), ":3: trunk must be \"all\" or a list"},
    {PORT("trunk = [[1]]"), ":3: trunk must be \"all\" or a list"},
    {PORT("optional = true"), ":3: port \"p0\": a ring port has no optional"},
    {PORT("outside = true") PARENT, "port \"p0\" offers no engines"},
    {HOST("address = \"10.0.0.2\""), ":3: address must be an IPv4 address and a prefix length"},
    {HOST("address = \"10.0.0.2/33\""), ":3: address must be an IPv4 address and a prefix length"},
    {HOST("address = \"10.0.0.1/8\""), ":3: port \"b\": 10.0.0.1 is the switch's address"},
    {HOST("address = \"10.0.0.2/24\"; gateway = \"10.0.1.1\""), "gateway 10.0.1.1 must be another machine"},
    {HOST("gateway = \"10.0.1.1\""), "gateway 10.0.1.1 must be another machine"},
    {BASE "static_macs = (" MAC("02:00:00:00:00", "") ");", ":3: mac must be a MAC address"},
    {BASE "static_macs = (" MAC("01:00:5e:00:00:01", "") ");", ":3: mac 01:00:5e:00:00:01 is a multicast"},
    {BASE "static_macs = (" MAC("02:00:00:00:00:01", "") ",\n" MAC("0200.0000.0001", "vlan = 1") ");",
     ":4: static MAC 02:00:00:00:00:01 is already listed for VLAN 1 on line 3"},
    {PORT("trunk = 5") "static_macs = (" MAC("02:00:00:00:00:01", "") ");", "does not carry VLAN 1"},
    {PORTS("kind = \"udp\"", "kind = \"udp\""), ":3: port \"b\": port \"a\" on line 2 already binds"},
    {PORTS("kind = \"linux\"; device = \"e\"", "kind = \"af_packet\"; device = \"e\""),
     ":3: port \"b\": device \"e\" already belongs to port \"a\" on line 2"},
    {PORTS("kind = \"pci\"; device = \"3B:00.0\"", "kind = \"pci\"; device = \"0000:3b:00.0\""),
     ":3: port \"b\": device \"0000:3b:00.0\" already belongs"},
    {PORTS("kind = \"pcap\"; input = \"f\"", "kind = \"pcap\"; output = \"f\""), "would overwrite \"f\""},
};

START_TEST(a_fault_names_its_line_and_cause)
{
    ck_assert_msg(!load(faults[_i][0]), "took: %s", faults[_i][0]);
    ck_assert_ptr_eq(strstr(conf->error, conf->path), conf->error);
    assert_contains(conf->error, faults[_i][1]);
}

static const struct {
    const char *start, *line_end;
    int wide; /* 0: UTF-8; else which byte of a UTF-16 unit holds the character, from 1 */
} savings[] = {
    {"\ufeff", "\r\n", 0}, {"", "\r", 0},           {"", "\r\r\n", 0},       {"", "\u00a0\t\n", 0},
    {"", "\r\n", 1},       {"\xff\xfe", "\r\n", 1}, {"\xfe\xff", "\r\n", 2},
};

static bool load_saved(int saving, const char *last_line)
{
    const char *end = savings[saving].line_end;
    int wide = savings[saving].wide;
    char text[256];
    char bytes[600] = {0};
    size_t length = (size_t)snprintf(bytes, sizeof bytes, "%s", savings[saving].start);

    snprintf(text, sizeof text, "address = \"10.0.0.1\"; # note%sports = (" RING ");%s%s%s", end, end,
             last_line, end);
    for (const char *c = text; *c; c++, length += wide ? 2 : 1)
        bytes[length + (wide == 2)] = *c;
    return load_bytes(bytes, length);
}

START_TEST(any_editor_may_save_it)
{
    ck_assert_msg(load_saved(_i, "ageing = 7;"), "%s", conf->error);
    ck_assert(conf->ip == 0x0a000001 && conf->port_count == 1 && conf->ageing_s == 7);
    ck_assert(!load_saved(_i, "ageing = 0;"));
    assert_contains(conf->error, ":3: ageing is 0");
}

START_TEST(other_files_are_refused)
{
    ck_assert(!load_bytes("\177ELF\0\0", 6));
    assert_contains(conf->error, "not a text file");
    ck_assert(!conf_load(conf, "/dev/zero"));
    assert_contains(conf->error, "/dev/zero: larger than 256 KiB");
    ck_assert(!conf_load(conf, "/"));
    assert_contains(conf->error, "/: cannot read the file: Is a directory");
    ck_assert(!conf_load(conf, "absent.conf"));
    assert_contains(conf->error, "absent.conf: cannot open the file: No such file");
}

START_TEST(a_damaged_file_is_read_or_explained)
{
    static const char marks[] = "\"\\{}()[],;=#/*\n\r 09xL.-@\xff";
    unsigned seed = 1;

    for (int i = 0; i < 3000; i++) {
        char text[] = BASE
            "workers = [1, 2]; pool = \"1G\"; tenants = ({ name = \"a\"; key_file = \"k\"; priority = 1; });";

        for (int j = 0; j < 2; j++) {
            size_t at = (size_t)rand_r(&seed) % (sizeof text - 1);
            text[at] = marks[(size_t)rand_r(&seed) % (sizeof marks - 1)];
        }
        ck_assert_msg(load(text) == !conf->error[0], "%s", text);
    }
}

Suite *unit_suite(void)
{
    TCase *tcase = tcase_create("conf");

    tcase_add_checked_fixture(tcase, create, destroy);
    tcase_add_test(tcase, defaults_agree_with_the_protocol);
    tcase_add_test(tcase, every_setting_arrives);
    tcase_add_test(tcase, the_bridges_settings_arrive);
    tcase_add_test(tcase, a_programs_settings_arrive_as_text);
    ADD_ROWS(tcase, changes_are_named, edits);
    ADD_ROWS(tcase, a_fault_names_its_line_and_cause, faults);
    ADD_ROWS(tcase, any_editor_may_save_it, savings);
    tcase_add_test(tcase, other_files_are_refused);
    tcase_add_test(tcase, a_damaged_file_is_read_or_explained);
    return suite_of("conf", tcase);
}
