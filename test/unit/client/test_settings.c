/* Options, environment, launchers and the client file. Check forks for each test, so each has its own
 * environment. Nothing here opens a socket. */
#include "client/lib/error.h"
#include "client/lib/settings/settings.h"
#include "test/unit/unit.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <uchar.h>
#include <unistd.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof(*(array))))
#define TORCHRUN "TORCHELASTIC_RUN_ID=none MASTER_ADDR=n0 MASTER_PORT=29500 RANK=1 WORLD_SIZE=4 "
#define OPEN_MPI "PMIX_NAMESPACE=1230766081 OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=5 "
#define SLURM "SLURM_JOB_ID=77 SLURM_STEP_ID=0 SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=6 "
#define LONG_TEXT "éééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé" /* 124 bytes */

static char folder[] = "/tmp/trib-settings-XXXXXX";

/* Replaces the environment by "NAME=value NAME=value", with an empty client file. */
static void environment(const char *assignments)
{
    char *copy = strdup(assignments), *rest = copy;

    clearenv();
    setenv("TRIB_CONFIG", "/dev/null", 1);
    for (char *value = strsep(&rest, " "); value; value = strsep(&rest, " ")) {
        const char *name = strsep(&value, "=");

        if (value)
            setenv(name, value, 1);
    }
    free(copy);
}

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");

    ck_assert_ptr_nonnull(file);
    fputs(text, file);
    fclose(file);
}

static void assert_refused(trib_status status, const char *words)
{
    ck_assert_int_eq(status, TRIB_ERR_ARGUMENT);
    ck_assert_msg(strstr(trib_last_error(), words), "\"%s\" lacks \"%s\"", trib_last_error(), words);
}

static struct client_settings client_with(const trib_client_options *options)
{
    struct client_settings settings;

    ck_assert_msg(settings_for_client(options, &settings) == TRIB_OK, "%s", trib_last_error());
    return settings;
}

static struct group_settings group_in(const char *assignments)
{
    struct group_settings settings;

    environment(assignments);
    ck_assert_msg(settings_for_group(NULL, &settings) == TRIB_OK, "%s", trib_last_error());
    return settings;
}

START_TEST(defaults)
{
    environment("TRIB_SWITCH=localhost TRIB_TENANT=");
    struct client_settings client = client_with(NULL);
    struct group_settings group = group_in("TRIB_JOB=j TRIB_SIZE=1");

    ck_assert_uint_eq(client.ip, 0x7f000001);
    ck_assert_uint_eq(client.udp_port, 7640);
    ck_assert_str_eq(client.tenant, "default");
    ck_assert_uint_eq(client.timeout_ms, 10000);
    ck_assert_str_eq(group.job, "j");
    ck_assert_str_eq(group.name, "world");
    ck_assert_uint_eq(group.rank, 0);
    ck_assert_uint_eq(group.join_timeout_ms, 120000);
}
END_TEST

START_TEST(options_beat_environment_beats_file)
{
    trib_client_options options = TRIB_CLIENT_OPTIONS_INIT;

    write_file(
        "a.conf",
        "\xef\xbb\xbf# ours\r\n\r\n Switch = \"127.0.0.2:9\"; # here\r\ntenant=f\rtimeout =\xc2\xa0.75");
    environment("TRIB_CONFIG=a.conf");
    ck_assert_uint_eq(client_with(&options).ip, 0x7f000002);
    ck_assert_uint_eq(client_with(&options).udp_port, 9);
    ck_assert_uint_eq(client_with(&options).timeout_ms, 750);
    ck_assert_str_eq(client_with(&options).tenant, "f");

    environment("TRIB_CONFIG=a.conf TRIB_SWITCH=127.0.0.3 TRIB_TIMEOUT=86400 TRIB_TENANT=e");
    ck_assert_uint_eq(client_with(&options).ip, 0x7f000003);
    ck_assert_uint_eq(client_with(&options).timeout_ms, 86400000);
    ck_assert_str_eq(client_with(&options).tenant, "e");

    options = (trib_client_options){sizeof(options), "127.0.0.4", "o", 500, NULL, NULL, 0};
    ck_assert_uint_eq(client_with(&options).ip, 0x7f000004);
    ck_assert_uint_eq(client_with(&options).timeout_ms, 500);
    ck_assert_str_eq(client_with(&options).tenant, "o");
    unlink("a.conf");
}
END_TEST

START_TEST(powershell_may_write_the_file)
{
    static const char16_t text[] = u"\ufeffswitch = 127.0.0.2\r\ntenant = é\r\n";
    FILE *file = fopen("wide.conf", "w");

    ck_assert_uint_eq(fwrite(text, sizeof(text) - sizeof(*text), 1, file), 1);
    fclose(file);
    environment("TRIB_CONFIG=wide.conf");
    ck_assert_str_eq(client_with(NULL).tenant, "é");
    unlink("wide.conf");
}
END_TEST

START_TEST(file_is_found_at_home_or_by_xdg)
{
    char xdg[64];

    mkdir(".config", 0700);
    mkdir(".config/tributary", 0700);
    write_file(".config/tributary/client.conf", "switch = 127.0.0.5\n");
    environment("TRIB_CONFIG= HOME=.");
    ck_assert_uint_eq(client_with(NULL).ip, 0x7f000005);
    environment("TRIB_CONFIG= HOME=/nonexistent");
    snprintf(xdg, sizeof(xdg), "%s/.config", folder);
    setenv("XDG_CONFIG_HOME", xdg, 1);
    ck_assert_uint_eq(client_with(NULL).ip, 0x7f000005);
    unlink(".config/tributary/client.conf");
    rmdir(".config/tributary");
    rmdir(".config");
}
END_TEST

struct example {
    const char *given, *outcome;
};

static const struct example bad_files[] = {
    {"\r\nswich = a\r\n", "b.conf:2: unknown key \"swich\"; did you mean \"switch\"?"},
    {"TRIB_INTERFACE=eth1", "did you mean \"interface\"?"},
    {"colour = a", "b.conf:1: unknown key \"colour\" (known: switch tenant"},
    {"switch 127.0.0.1", "b.conf:1: \"switch 127.0.0.1\" is not of the form"},
    {"tenant = a\ntenant = b", "b.conf:2: tenant is set twice"},
    {"switch = # later", "b.conf:1: switch has no value"},
    {"switch = \"127.0.0.1", "b.conf:1: switch: quotes"},
    {"\n\ntimeout = 1,5", "b.conf:3: timeout: \"1,5\" is not a number"},
};

START_TEST(bad_file_gets_line_and_cause)
{
    struct client_settings settings;

    environment("TRIB_CONFIG=b.conf");
    write_file("b.conf", bad_files[_i].given);
    assert_refused(settings_for_client(NULL, &settings), bad_files[_i].outcome);
    unlink("b.conf");
}
END_TEST

static const struct example bad_clients[] = {
    {"", "no switch is named"},
    {"TRIB_CONFIG=missing.conf", "missing.conf: cannot open"},
    {"TRIB_CONFIG=.", "Is a directory"},
    {"TRIB_CONFIG=/dev/zero", "65536 bytes at most"},
    {"TRIB_SWITCH=[::1]:7640", "IPv6"},
    {"TRIB_SWITCH=::1", "IPv6"},
    {"TRIB_SWITCH=udp://localhost:1", "host or host:port"},
    {"TRIB_SWITCH=7640", "neither a host name nor an address"},
    {"TRIB_SWITCH=:7640", "neither a host name nor an address"},
    {"TRIB_SWITCH=127.0.0.010", "neither a host name nor an address"},
    {"TRIB_SWITCH=0.0.0.0", "not the address of one switch"},
    {"TRIB_SWITCH=localhost:", "1 to 65535"},
    {"TRIB_SWITCH=localhost:4294974936", "1 to 65535"},
    {"TRIB_TIMEOUT=0.499", "TRIB_TIMEOUT: too short"},
    {"TRIB_TIMEOUT=86400.001", "TRIB_TIMEOUT: too long"},
    {"TRIB_TIMEOUT=4294968", "TRIB_TIMEOUT: too long"},
    {"TRIB_TIMEOUT=-1", "not a number of seconds"},
    {"TRIB_TENANT=" LONG_TEXT "abcd", "has 128 bytes"},
    {"TRIB_TENANT=a\xff", "\"a\\xff\" is not valid UTF-8"},
    {"TRIB_TENANT=\xc0\xaf", "not valid UTF-8"},
    {"TRIB_TENANT=\xed\xa0\x80", "not valid UTF-8"},
    {"TRIB_TENANT=\xe2\x82", "not valid UTF-8"},
};

START_TEST(bad_client_setting_is_named)
{
    struct client_settings settings;

    environment(bad_clients[_i].given);
    assert_refused(settings_for_client(NULL, &settings), bad_clients[_i].outcome);
}
END_TEST

static const struct example bad_groups[] = {
    {"TRIB_JOB=j", "size is not known"},
    {"TRIB_JOB=j TRIB_SIZE=2", "rank is not known"},
    {"TRIB_RANK=0 TRIB_SIZE=2", "neither a name nor a job"},
    {"TRIB_RANK=2 TRIB_SIZE=2", "TRIB_RANK is 2; the ranks of a group of 2 are 0 to 1"},
    {"TRIB_RANK=-1 TRIB_SIZE=2", "TRIB_RANK: \"-1\""},
    {"TRIB_RANK=0 TRIB_SIZE=0", "1 to 4096 ranks"},
    {"TRIB_RANK=0 TRIB_SIZE=4097", "1 to 4096 ranks"},
    {"TRIB_RANK=0 TRIB_SIZE=4294967297", "TRIB_SIZE: \"4294967297\""},
    {"TRIB_SIZE=1 TRIB_JOB=" LONG_TEXT "abcd", "TRIB_JOB: \"é"},
    {"TRIB_JOIN_TIMEOUT=0", "TRIB_JOIN_TIMEOUT: too short"},
    {"SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=8", "size is not known"},
    {SLURM "SLURM_STEP_ID=4294967290", "size is not known"},
    {"OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2", "set TRIB_JOB"},
};

START_TEST(bad_group_setting_is_named)
{
    struct group_settings settings;

    environment(bad_groups[_i].given);
    assert_refused(settings_for_group(NULL, &settings), bad_groups[_i].outcome);
}
END_TEST

START_TEST(older_and_newer_structs)
{
    struct {
        trib_client_options known;
        uint64_t later;
    } newer = {{sizeof(newer), "127.0.0.1", "t", 700, NULL, NULL, 0}, 0};
    struct client_settings settings;

    environment("");
    ck_assert_uint_eq(client_with(&newer.known).timeout_ms, 700);
    newer.later = 1;
    assert_refused(settings_for_client(&newer.known, &settings), "upgrade");
    newer.known.struct_size = offsetof(trib_client_options, timeout_ms);
    ck_assert_uint_eq(client_with(&newer.known).timeout_ms, 10000);
    ck_assert_str_eq(client_with(&newer.known).tenant, "t");
    newer.known.struct_size = 0;
    assert_refused(settings_for_client(&newer.known, &settings), "_INIT");
}
END_TEST

START_TEST(group_options_beat_a_launcher)
{
    trib_group_options options = {sizeof(options), LONG_TEXT "abc", "", 4095, 4096, 600, NULL, 0};
    struct group_settings settings;

    environment(OPEN_MPI "TRIB_JOB=j");
    ck_assert_int_eq(settings_for_group(&options, &settings), TRIB_OK);
    ck_assert_str_eq(settings.job, "");
    ck_assert_str_eq(settings.name, options.name);
    ck_assert_uint_eq(settings.rank, 4095);
    ck_assert_uint_eq(settings.size, 4096);
    ck_assert_uint_eq(settings.join_timeout_ms, 600);
    options.name = "";
    assert_refused(settings_for_group(&options, &settings), "the group's name");
}
END_TEST

static const struct {
    const char *given, *job_start;
    unsigned rank, size;
} launches[] = {
    {SLURM, "srun-77-", 3, 6},
    {SLURM "PMI_RANK=0 PMI_SIZE=9 RANK=0 WORLD_SIZE=9", "srun-77-", 3, 6},
    {SLURM OPEN_MPI, "mpirun-1230766081-", 2, 5},
    {SLURM OPEN_MPI TORCHRUN, "torchrun-none-", 1, 4},
    {SLURM "MPI_LOCALRANKID=0 PMI_RANK=7 PMI_SIZE=8 TRIB_JOB=j", "j", 7, 8},
    {OPEN_MPI "TRIB_JOB=j", "j/mpirun-", 2, 5},
    {OPEN_MPI "TRIB_RANK=4", "mpirun-", 4, 5},
    {OPEN_MPI "TRIB_RANK=8 TRIB_SIZE=9", "mpirun-", 8, 9},
};

START_TEST(innermost_launcher_counts)
{
    struct group_settings group = group_in(launches[_i].given);

    ck_assert_mem_eq(group.job, launches[_i].job_start, strlen(launches[_i].job_start));
    ck_assert_uint_eq(group.rank, launches[_i].rank);
    ck_assert_uint_eq(group.size, launches[_i].size);
}
END_TEST

static const struct {
    const char *one, *other;
    bool same;
} job_pairs[] = {
    {TORCHRUN, TORCHRUN "RANK=3", true},
    {TORCHRUN, TORCHRUN "MASTER_PORT=29501", false},
    {TORCHRUN, TORCHRUN "MASTER_ADDR=n1", false},
    {TORCHRUN "LOCAL_WORLD_SIZE=2", TORCHRUN "LOCAL_WORLD_SIZE=2 TORCHELASTIC_RESTART_COUNT=1", true},
    {TORCHRUN "LOCAL_WORLD_SIZE=4", TORCHRUN "LOCAL_WORLD_SIZE=4 TORCHELASTIC_RESTART_COUNT=1", false},
    {TORCHRUN "TORCHELASTIC_RUN_ID=" LONG_TEXT "1", TORCHRUN "TORCHELASTIC_RUN_ID=" LONG_TEXT "2", false},
    {OPEN_MPI, OPEN_MPI "OMPI_COMM_WORLD_RANK=0", true},
    {OPEN_MPI "OMPI_MCA_orte_precondition_transports=1", OPEN_MPI "OMPI_MCA_orte_precondition_transports=2",
     false},
    {OPEN_MPI "TRIB_JOB=j", OPEN_MPI "TRIB_JOB=j PMIX_NAMESPACE=prterun-n0-9834@1", false},
    {OPEN_MPI "TRIB_JOB=j TRIB_RANK=0", SLURM "TRIB_JOB=j TRIB_RANK=1", true},
    {OPEN_MPI "TRIB_JOB=a" LONG_TEXT "1 PMIX_NAMESPACE=a" LONG_TEXT,
     OPEN_MPI "TRIB_JOB=a" LONG_TEXT "2 PMIX_NAMESPACE=a" LONG_TEXT, false},
    {SLURM, SLURM "SLURM_PROCID=0", true},
    {SLURM, SLURM "SLURM_STEP_ID=1", false},
    {SLURM, SLURM "SLURM_RESTART_COUNT=1", false},
};

START_TEST(ranks_share_a_job_and_runs_do_not)
{
    struct group_settings one = group_in(job_pairs[_i].one), other = group_in(job_pairs[_i].other), again;
    trib_group_options options = TRIB_GROUP_OPTIONS_INIT;

    ck_assert_int_eq(strcmp(one.job, other.job) == 0, job_pairs[_i].same);
    options.job = one.job; /* a shortened name is still a valid one */
    ck_assert_int_eq(settings_for_group(&options, &again), TRIB_OK);
}
END_TEST

START_TEST(errors_are_one_printable_line)
{
    ck_assert_int_eq(error_set(TRIB_ERR_REFUSED, "%s", "é\033[2J\n\xc2\x9b"), TRIB_ERR_REFUSED);
    error_set(TRIB_ERR_REFUSED, "again: %s", trib_last_error());
    ck_assert_str_eq(trib_last_error(), "again: é\\x1b[2J\\x0a\\xc2\\x9b");
    error_set(TRIB_ERR_REFUSED, "%5000d", 1);
    ck_assert_uint_lt(strlen(trib_last_error()), 1024);
    ck_assert_str_eq(trib_status_name(TRIB_ERR_RANK_DIED), "TRIB_ERR_RANK_DIED");
}
END_TEST

static void enter_folder(void)
{
    if (!mkdtemp(folder) || chdir(folder) != 0)
        abort();
}

static void remove_folder(void)
{
    rmdir(folder);
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("settings");
    TCase *tests = tcase_create("settings");

    tcase_set_timeout(tests, 60);
    tcase_add_unchecked_fixture(tests, enter_folder, remove_folder);
    tcase_add_test(tests, defaults);
    tcase_add_test(tests, options_beat_environment_beats_file);
    tcase_add_test(tests, powershell_may_write_the_file);
    tcase_add_test(tests, file_is_found_at_home_or_by_xdg);
    tcase_add_loop_test(tests, bad_file_gets_line_and_cause, 0, COUNT(bad_files));
    tcase_add_loop_test(tests, bad_client_setting_is_named, 0, COUNT(bad_clients));
    tcase_add_loop_test(tests, bad_group_setting_is_named, 0, COUNT(bad_groups));
    tcase_add_test(tests, older_and_newer_structs);
    tcase_add_test(tests, group_options_beat_a_launcher);
    tcase_add_loop_test(tests, innermost_launcher_counts, 0, COUNT(launches));
    tcase_add_loop_test(tests, ranks_share_a_job_and_runs_do_not, 0, COUNT(job_pairs));
    tcase_add_test(tests, errors_are_one_printable_line);
    suite_add_tcase(suite, tests);
    return suite;
}
