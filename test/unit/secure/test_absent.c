/* A build without encryption refuses it, as a switch and as a caller. */
#include "control/config/conf.h"
#include "proto/dialer.h"
#include "test/unit/unit.h"

#include <stdlib.h>
#include <unistd.h>

START_TEST(a_switch_refuses_a_tenant_that_requires_it)
{
    char folder[] = "/tmp/trib-test-XXXXXX";
    struct conf *conf = conf_create();
    struct failure why;

    ck_assert(mkdtemp(folder) && chdir(folder) == 0 && shared_key_create(&(struct shared_key){0}, "k", &why));
    FILE *file = fopen("c", "w");
    ck_assert_ptr_nonnull(file);
    fputs("address = \"127.0.0.1\"; ports = ({ name = \"n\"; kind = \"udp\"; });\n"
          "tenants = ({ name = \"a\"; key_file = \"k\"; encrypt = true; });",
          file);
    fclose(file);
    bool good = conf_load(conf, "c") && conf_load_keys(conf);
    ck_assert(unlink("c") == 0 && unlink("k") == 0 && rmdir(folder) == 0 && !good);
    ck_assert_str_eq(conf->error,
                     "c:2: tenant \"a\" requires encryption, but this build has no encryption; install "
                     "libipsec-mb-dev and build with -Dencryption=enabled");
    conf_destroy(conf);
}
END_TEST

START_TEST(a_caller_refuses_a_switch_that_requires_it)
{
    struct access_terms terms = {{true, {1}}, PROTECTION_KEY};
    struct handshake welcome = {.kind = WIRE_WELCOME, .nonce = 1, .protection = PROTECTION_ENCRYPTION};
    struct dialer dialer;

    dialer_init(&dialer, NULL, &(struct peer){.mtu = 1500},
                &(struct handshake){.role = ROLE_HOST, .timeout_ms = 1000}, &terms);
    dialer_receive(&dialer, &(struct handshake){.kind = WIRE_CHALLENGE, .nonce = 1, .mtu = 1500}, 0, 0, 0);
    ck_assert(proof_answer(&terms.key, &dialer.call, &welcome, &(struct secrets){0}));
    ck_assert(!dialer_receive(&dialer, &welcome, 0, 1500, 0));
    ck_assert_ptr_nonnull(strstr(dialer.refusal.text, "requires encryption, but here this build has no"));
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("absent");
    TCase *tests = tcase_create("absent");

    tcase_set_timeout(tests, 60);
    tcase_add_test(tests, a_switch_refuses_a_tenant_that_requires_it);
    tcase_add_test(tests, a_caller_refuses_a_switch_that_requires_it);
    suite_add_tcase(suite, tests);
    return suite;
}
