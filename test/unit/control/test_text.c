#include "control/common/text.h"
#include "test/unit/control/cases.h"

#include <stdlib.h>

static const struct {
    const char *text;
    uint64_t bytes;
} sizes[] = {
    {"0", 0},
    {"4096", 4096},
    {"12 B", 12},
    {"64k", 65536},
    {"256M", 268435456},
    {"256MB", 268435456},
    {" 64 MiB ", 67108864},
    {"1.5G", 1610612736},
    {"4G", 4294967296},
    {"1T", 1099511627776},
    {"010M", 10485760},
};

START_TEST(sizes_are_read)
{
    uint64_t bytes = 1;

    ck_assert(text_parse_size(sizes[_i].text, &bytes));
    ck_assert_uint_eq(bytes, sizes[_i].bytes);
}

static const char *const not_sizes[] = {
    "",    "M",   "-1M",  "+1M",   "1,5G", "1.5",   "1.2.3M", "1e3",
    "inf", "nan", "0x10", "1 M M", "1Q",   "1 024", "8E",     "99999999999999999999"};

START_TEST(other_text_is_no_size)
{
    uint64_t bytes;

    ck_assert_msg(!text_parse_size(not_sizes[_i], &bytes), "took %s", not_sizes[_i]);
}

START_TEST(sizes_are_humanised)
{
    ck_assert_str_eq(text_size(1023).text, "1023 B");
    ck_assert_str_eq(text_size(1536).text, "1.5 KiB");
    ck_assert_str_eq(text_size(1048575).text, "1.0 MiB");
    ck_assert_str_eq(text_size(268435456).text, "256 MiB");
    ck_assert_str_eq(text_size(UINT64_MAX).text, "16 EiB");
}

static const struct {
    const char *text, *shown;
    size_t columns;
} escapes[] = {
    {"plain", "plain", 5},
    {"\u4ea4\u6362", "\u4ea4\u6362", 4},
    {"e\u0301", "e\u0301", 1},
    {"a\033[2J\n", "a\\x1b[2J\\x0a", 12},
    {"\xc2\x9b", "\\xc2\\x9b", 8},
    {"caf\xe9", "caf\\xe9", 7},
    {(const char[]){'\xe2', '\x80', '\xae', 0}, "\\xe2\\x80\\xae", 12}, /* right-to-left override */
};

START_TEST(terminals_get_only_text)
{
    char shown[64] = "";
    FILE *stream = fmemopen(shown, sizeof shown, "w");

    ck_assert_uint_eq(text_write(stream, escapes[_i].text), escapes[_i].columns);
    fclose(stream);
    ck_assert_str_eq(shown, escapes[_i].shown);
    ck_assert(text_is_plain(escapes[_i].text) == (strcmp(shown, escapes[_i].text) == 0));
}

static const char *const slips[][2] = {
    {"prots", "did you mean \"ports\"?"},
    {"POOL", "did you mean \"pool\"?"},
    {"socket", "did you mean \"control_socket\"?"},
    {"zebra", "choose from: pool, ports, control_socket"},
};

START_TEST(near_words_are_suggested)
{
    struct suggestion suggestion = {.written = slips[_i][0]};

    suggestion_offer(&suggestion, "pool");
    suggestion_offer(&suggestion, "ports");
    suggestion_offer(&suggestion, "control_socket");
    ck_assert_str_eq(suggestion_text(&suggestion).text, slips[_i][1]);
}

START_TEST(a_full_phrase_says_so)
{
    struct phrase phrase = {""};

    for (int i = 0; i < 200; i++)
        phrase_list(&phrase, "eth0");
    ck_assert_str_eq(phrase.text + sizeof phrase.text - 4, "...");
}

Suite *unit_suite(void)
{
    TCase *tcase = tcase_create("text");

    ADD_ROWS(tcase, sizes_are_read, sizes);
    ADD_ROWS(tcase, other_text_is_no_size, not_sizes);
    tcase_add_test(tcase, sizes_are_humanised);
    ADD_ROWS(tcase, terminals_get_only_text, escapes);
    ADD_ROWS(tcase, near_words_are_suggested, slips);
    tcase_add_test(tcase, a_full_phrase_says_so);
    return suite_of("text", tcase);
}
