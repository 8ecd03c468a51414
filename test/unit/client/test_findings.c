/* `trib doctor` gives each fault its own fix, and a healthy host none. */
#include "client/cli/doctor/findings.h"
#include "test/unit/unit.h"

#include <string.h>

static struct observations seen;

static void healthy_host(void)
{
    seen = (struct observations){
        .info = {.host_mtu = 9216,
                 .switch_mtu = 9000,
                 .mtu = 9000,
                 .receive_buffer = 8 << 20,
                 .send_buffer = 8 << 20,
                 .segmentation = 1,
                 .coalescing = 1},
        .interface = "eth1",
        .offloads = {OFFLOAD_ON, OFFLOAD_ON, OFFLOAD_ON},
    };
}

/* NULL: no fix at all. */
static void assert_only_fix(const char *words)
{
    char text[4096] = "";
    FILE *out = fmemopen(text, sizeof(text), "w");

    findings_print(out, &seen);
    fclose(out);

    const char *fix = strstr(text, "fix:");
    if (words)
        ck_assert_msg(fix && strstr(fix, words) && !strstr(fix + 1, "fix:") && strstr(text, "slow"), "%s",
                      text);
    else
        ck_assert_msg(!fix && !strstr(text, "slow"), "%s", text);
}

START_TEST(mtu)
{
    assert_only_fix(NULL);
    seen.info.mtu = 1500;
    assert_only_fix("raise its MTU to 9000");
    seen.info.host_mtu = 1500;
    assert_only_fix("ip link set eth1 mtu 9000");
    seen.info.host_mtu = 9000;
    seen.info.switch_mtu = 1500;
    assert_only_fix("mtu = 9000;");
    seen.loopback = true;
    assert_only_fix(NULL);
}
END_TEST

START_TEST(buffers)
{
    seen.info.receive_buffer = 2 * 212992;
    assert_only_fix("net.core.rmem_max");
    seen.buffer_limited_by_user = true;
    assert_only_fix("unset TRIB_SOCKET_BUFFER");
}
END_TEST

START_TEST(bursts)
{
    seen.info.coalescing = 0;
    assert_only_fix("Linux 5.0");
    seen.offload_disabled_by_user = true;
    assert_only_fix("unset TRIB_UDP_OFFLOAD");
}
END_TEST

START_TEST(offloads)
{
    seen.offloads[2] = OFFLOAD_OFF;
    assert_only_fix("ethtool -K eth1 gro on");
    seen.veth = true;
    assert_only_fix(NULL);
    seen.offloads[0] = OFFLOAD_OFF;
    assert_only_fix("ethtool -K eth1 tx on");
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("findings");
    TCase *tests = tcase_create("findings");

    tcase_add_checked_fixture(tests, healthy_host, NULL);
    tcase_add_test(tests, mtu);
    tcase_add_test(tests, buffers);
    tcase_add_test(tests, bursts);
    tcase_add_test(tests, offloads);
    suite_add_tcase(suite, tests);
    return suite;
}
