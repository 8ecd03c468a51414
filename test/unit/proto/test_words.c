/* The text that errors are made of: users' names, addresses and sets of ranks. */
#include "proto/number.h"
#include "proto/ranks.h"
#include "proto/text.h"
#include "test/unit/unit.h"

#include <string.h>

static const struct {
    const char *text, *shown;
    bool utf8;
} texts[] = {
    {"", "", true},
    {"größe 数 \xF4\x8F\xBF\xBF", "größe 数 \xF4\x8F\xBF\xBF", true},
    {"a\033[0m\r\n\x7F", "a?[0m???", true},
    {"\xC2\x9B", "??", true},            /* a control character of two bytes */
    {"\xC0\xAF", "??", false},           /* too long a form */
    {"\xED\xA0\x80", "???", false},      /* a surrogate */
    {"\xF4\x90\x80\x80", "????", false}, /* past the last character */
    {"\x80\xFF", "??", false},
    {"a\xE6\x95", "a??", false},
    {"a\xE2\x80\xAC\xE2\x81\xA9", "a\xE2\x80\xAC\xE2\x81\xA9", true}, /* these only reorder */
};

START_TEST(text_is_judged_and_made_safe)
{
    char out[32];

    ck_assert_int_eq(text_is_utf8(texts[_i].text), texts[_i].utf8);
    text_format(out, sizeof out, "%s", texts[_i].text);
    ck_assert_str_eq(out, texts[_i].shown);
}
END_TEST

START_TEST(text_cut_within_a_character_stays_utf8)
{
    char out[6];

    text_format(out, sizeof out, "%s", "数数");
    ck_assert_str_eq(out, "数??");
}
END_TEST

START_TEST(unsafe_bytes_are_escaped_whole_or_not_at_all)
{
    char out[32];

    text_escape(out, sizeof out, "é\n\xFF\xE2\x81\xA9");
    ck_assert_str_eq(out, "é\\x0a\\xff\\xe2\\x81\\xa9");
    text_escape(out, 8, "\n\n");
    ck_assert_str_eq(out, "\\x0a");
}
END_TEST

START_TEST(the_longest_address_fits)
{
    char out[TEXT_ADDRESS_SIZE];

    ck_assert_str_eq(text_address(out, 0xFFFEFDFC, 65535), "255.254.253.252:65535");
}
END_TEST

static struct ranks every(unsigned step, unsigned first, unsigned end)
{
    struct ranks ranks = {0};

    for (unsigned rank = first; rank < end; rank += step)
        bit_set(ranks.bits, rank);
    return ranks;
}

START_TEST(sets_of_ranks_add_up)
{
    struct ranks sum = {0}, low = every(1, 60, 70), high = every(1, 65, LIMIT_RANKS);

    ck_assert_uint_eq(ranks_lowest(&sum), LIMIT_RANKS);
    ck_assert_uint_eq(ranks_add(&sum, &low), LIMIT_RANKS);
    ck_assert_uint_eq(ranks_add(&sum, &high), 65);
    ck_assert_uint_eq(ranks_lowest(&sum), 60);
    ck_assert_uint_eq(ranks_count(&sum), LIMIT_RANKS - 60);
}
END_TEST

START_TEST(ranks_are_named_in_runs)
{
    struct ranks last = every(1, LIMIT_RANKS - 1, LIMIT_RANKS), middle = every(1, 3, 5);
    struct ranks missing = ranks_missing(&middle, 6), all = every(1, 0, LIMIT_RANKS);
    char out[RANKS_TEXT_SIZE];

    ck_assert_str_eq(ranks_text(out, &last), "rank 4095");
    ck_assert_str_eq(ranks_text(out, &missing), "ranks 0-2, 5");
    ck_assert_str_eq(ranks_text(out, &all), "ranks 0-4095");
}
END_TEST

START_TEST(a_long_list_of_ranks_says_that_it_is_cut)
{
    for (unsigned first = 0; first < 1100; first++) {
        struct ranks ranks = every(3, first, LIMIT_RANKS), neighbours = every(3, first + 1, LIMIT_RANKS);
        char out[RANKS_TEXT_SIZE];

        ranks_add(&ranks, &neighbours);
        ranks_text(out, &ranks);
        ck_assert_str_eq(strrchr(out, ','), ", ...");
    }
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("words");
    TCase *tests = tcase_create("text and ranks");

    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, text_is_judged_and_made_safe, 0, sizeof texts / sizeof *texts);
    tcase_add_test(tests, text_cut_within_a_character_stays_utf8);
    tcase_add_test(tests, unsafe_bytes_are_escaped_whole_or_not_at_all);
    tcase_add_test(tests, the_longest_address_fits);
    tcase_add_test(tests, sets_of_ranks_add_up);
    tcase_add_test(tests, ranks_are_named_in_runs);
    tcase_add_test(tests, a_long_list_of_ranks_says_that_it_is_cut);
    suite_add_tcase(suite, tests);
    return suite;
}
