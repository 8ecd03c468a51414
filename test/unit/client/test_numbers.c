/* Numbers as text: one at a time, and whole files. */
#include "client/cli/message.h"
#include "client/cli/numbers/input.h"
#include "client/cli/numbers/number.h"
#include "test/unit/proto/plain.h"
#include "test/unit/unit.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define BYTES(literal) literal, sizeof(literal) - 1

/* The floats are printed as Python and NumPy print them, less the ".0". */
static const struct {
    trib_type type;
    const char *in, *out;
} accepted[] = {
    {TRIB_I32, "-2147483648", "-2147483648"},
    {TRIB_I32, "+2147483647", "2147483647"},
    {TRIB_I32, "010", "10"},
    {TRIB_I32, "1.200000000000000000e+01", "12"},
    {TRIB_I32, "1500E-2", "15"},
    {TRIB_I32, "0e99999999999999999999", "0"},
    {TRIB_I64, "-9223372036854775808", "-9223372036854775808"},
    {TRIB_I64, "9007199254740993.0", "9007199254740993"},
    {TRIB_I64, "9e18", "9000000000000000000"},
    {TRIB_I8, "-128", "-128"},
    {TRIB_I16, "32767", "32767"},
    {TRIB_U8, "255", "255"},
    {TRIB_U16, "-0", "0"},
    {TRIB_U32, "4294967295", "4294967295"},
    {TRIB_U64, "18446744073709551615", "18446744073709551615"},
    {TRIB_F16, "0.1", "0.1"},
    {TRIB_F16, "2049", "2048"},
    {TRIB_F16, "2051", "2052"},
    {TRIB_F16, "2049.00000000000000000001", "2050"}, /* by way of the nearest double these two are ties */
    {TRIB_F16, "65519.99999999999999999999", "65504"},
    {TRIB_F16, "3e-8", "6e-08"},
    {TRIB_F16, "-1e-999", "-0"},
    {TRIB_F16, "-inf", "-inf"},
    {TRIB_BF16, "257", "256"},
    {TRIB_BF16, "257.00000000000000000001", "258"},
    {TRIB_BF16, "3.14159", "3.14"},
    {TRIB_BF16, "3.39e38", "3.39e+38"},
    {TRIB_BF16, "nan", "nan"},
    {TRIB_F32_AS_F16, "0.12345678", "0.12345678"},
    {TRIB_F32, "0.1", "0.1"},
    {TRIB_F32, "16777217", "16777216"},
    {TRIB_F32, "3.4028235e38", "3.4028235e+38"},
    {TRIB_F32, "1.4e-45", "1e-45"},
    {TRIB_F32, "1.00000005960464477539062500001", "1.0000001"}, /* rounding by way of a double gives 1 */
    {TRIB_F64, "0.30000000000000004", "0.30000000000000004"},
    {TRIB_F64, "1e15", "1000000000000000"},
    {TRIB_F64, "1e23", "1e+23"},
    {TRIB_F64, "0x1p-44", "5.684341886080802e-14"},
    {TRIB_F64, "6.1501577861568104e+259", "6.150157786156811e+259"},
    {TRIB_F64, "4.9e-324", "5e-324"},
    {TRIB_F64, "-0.0", "-0"},
    {TRIB_F64, "-Infinity", "-inf"},
    {TRIB_F64, "-NaN", "nan"},
};

START_TEST(number_is_read_and_printed)
{
    char element[8], text[NUMBER_TEXT_BYTES];

    ck_assert_int_eq(number_parse(accepted[_i].type, accepted[_i].in, element), NUMBER_OK);
    number_format(accepted[_i].type, element, text);
    ck_assert_str_eq(text, accepted[_i].out);
}
END_TEST

static const struct {
    const char *in;
    trib_type type;
    enum number_fault fault;
} refused[] = {
    {"2147483648", TRIB_I32, NUMBER_RANGE},
    {"-2147483649", TRIB_I32, NUMBER_RANGE},
    {"9223372036854775808", TRIB_I64, NUMBER_RANGE},
    {"18446744073709551617", TRIB_I64, NUMBER_RANGE},
    {"1e99999999999999999999", TRIB_I64, NUMBER_RANGE},
    {"128", TRIB_I8, NUMBER_RANGE},
    {"-32769", TRIB_I16, NUMBER_RANGE},
    {"256", TRIB_U8, NUMBER_RANGE},
    {"-1", TRIB_U64, NUMBER_RANGE},
    {"18446744073709551616", TRIB_U64, NUMBER_RANGE},
    {"65520", TRIB_F16, NUMBER_RANGE},
    {"-1e999", TRIB_F16, NUMBER_RANGE},
    {"3.4e38", TRIB_BF16, NUMBER_RANGE},
    {"70000", TRIB_F32_AS_F16, NUMBER_RANGE},
    {"3.5e38", TRIB_F32, NUMBER_RANGE},
    {"-1e309", TRIB_F64, NUMBER_RANGE},
    {"1.5", TRIB_I32, NUMBER_FRACTION},
    {"1e-1", TRIB_I64, NUMBER_FRACTION},
    {"1,000", TRIB_I32, NUMBER_COMMA},
    {"1,5", TRIB_F64, NUMBER_COMMA},
    {"nan", TRIB_I32, NUMBER_UNREADABLE},
    {"-", TRIB_I32, NUMBER_UNREADABLE},
    {"1e+", TRIB_I32, NUMBER_UNREADABLE},
    {"1.2.3", TRIB_F64, NUMBER_UNREADABLE},
    {"5%", TRIB_F32, NUMBER_UNREADABLE},
};

START_TEST(number_is_refused)
{
    char element[8];

    ck_assert_int_eq(number_parse(refused[_i].type, refused[_i].in, element), refused[_i].fault);
}
END_TEST

START_TEST(random_bits_survive_printing)
{
    trib_type type = _i ? TRIB_F64 : TRIB_F32;
    unsigned short seed[3] = {4, 5, 6};
    char text[NUMBER_TEXT_BYTES];

    for (int i = 0; i < 20000; i++) {
        uint32_t bits[2] = {(uint32_t)jrand48(seed), (uint32_t)jrand48(seed)}, back[2];

        number_format(type, bits, text);
        if (number_parse(type, text, back) != NUMBER_OK ||
            (strcmp(text, "nan") != 0 && memcmp(bits, back, trib_type_size(type)) != 0))
            ck_abort_msg("%08x%08x was printed as %s", bits[1], bits[0], text);
    }
}
END_TEST

START_TEST(every_half_survives_printing)
{
    trib_type type = _i ? TRIB_BF16 : TRIB_F16;
    char text[NUMBER_TEXT_BYTES];

    for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
        uint32_t back = 0;

        number_format(type, &bits, text);
        if (number_parse(type, text, &back) != NUMBER_OK || (strcmp(text, "nan") != 0 && back != bits) ||
            plain_encode(type, strtod(text, NULL)) != back)
            ck_abort_msg("%04x was printed as %s", bits, text);
    }
}
END_TEST

/* Reads `bytes` as a file of i32, and catches what that says on stderr. */
static int read_bytes(const char *bytes, size_t size, struct numbers *numbers, char said[512])
{
    int file = memfd_create("numbers", 0), errors = memfd_create("errors", 0), saved = dup(STDERR_FILENO);
    char path[64];

    ck_assert_int_eq(write(file, bytes, size), (ssize_t)size);
    snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
    *numbers = (struct numbers){.type = TRIB_I32};
    dup2(errors, STDERR_FILENO);
    int status = input_read(path, numbers);
    dup2(saved, STDERR_FILENO);
    memset(said, 0, 512);
    ck_assert_int_ge(pread(errors, said, 511, 0), 0);
    return status;
}

static const struct {
    const char *bytes;
    size_t size;
} same_files[] = {
    {BYTES("1\n-2\n30\n")},
    {BYTES("  1 \t-2\r\n\r\n30")},
    {BYTES("\"1\",\n-2, 30")},
    {BYTES("1\r-2\r30\r")},
    {BYTES("\xef\xbb\xbf\n1\n\xef\xbb\xbf-2\n30\xc2\xa0\n")},
    {BYTES("1 \342\210\2222 30")},
    {BYTES("\377\3761\0\r\0\n\0\x12\x22\x32\0 \0\x33\0\x30\0")},
    {BYTES("\376\377\0001\0\n\0-\0002\0 \0003\0000")},
    {BYTES("1\0 \0-\0002\0 \0003\0000\0")},
};

START_TEST(files_saved_in_other_ways_read_alike)
{
    const int32_t expected[] = {1, -2, 30};
    struct numbers numbers;
    char said[512];

    ck_assert_int_eq(read_bytes(same_files[_i].bytes, same_files[_i].size, &numbers, said), EXIT_DONE);
    ck_assert_uint_eq(numbers.count, 3);
    ck_assert_mem_eq(numbers.values, expected, sizeof(expected));
    free(numbers.values);
}
END_TEST

static const struct {
    const char *bytes;
    size_t size;
    const char *said;
} bad_files[] = {
    {BYTES("1\r\n\r\n2 x7\r\n"), "line 3: \"x7\" is not a number"},
    {BYTES("1\n1,5"), "line 2: \"1,5\" is ambiguous"},
    {BYTES("1\302\240000"), "line 1: \"1\302\240000\""},
    {BYTES("\033[2J\xff"), "\"\\x1b[2J\\xff\""},
    {BYTES("12\0003"), "\"12\357\277\2753\""},
    {BYTES("\377\3761\0\n\0\xe9\0"), "line 2: \"é\""},
    {BYTES("\377\3761\0002"), "line 1: \"1\357\277\275\""},
};

START_TEST(bad_number_gets_its_line_and_text)
{
    struct numbers numbers;
    char said[512];

    ck_assert_int_eq(read_bytes(bad_files[_i].bytes, bad_files[_i].size, &numbers, said), EXIT_FAILED);
    ck_assert_msg(strstr(said, bad_files[_i].said), "%s", said);
    free(numbers.values);
}
END_TEST

START_TEST(empty_and_endless_files)
{
    struct numbers numbers;
    char said[512], digits[5000];

    ck_assert_int_eq(read_bytes(BYTES(""), &numbers, said), EXIT_DONE);
    ck_assert_uint_eq(numbers.count, 0);
    ck_assert_int_eq(read_bytes(BYTES("\377\376"), &numbers, said), EXIT_DONE);
    ck_assert_uint_eq(numbers.count, 0);
    memset(digits, '0', sizeof(digits));
    ck_assert_int_eq(read_bytes(digits, sizeof(digits), &numbers, said), EXIT_FAILED);
    ck_assert_ptr_nonnull(strstr(said, "...\" is too long"));
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("numbers");
    TCase *tests = tcase_create("numbers");

    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, number_is_read_and_printed, 0, COUNT(accepted));
    tcase_add_loop_test(tests, number_is_refused, 0, COUNT(refused));
    tcase_add_loop_test(tests, random_bits_survive_printing, 0, 2);
    tcase_add_loop_test(tests, every_half_survives_printing, 0, 2);
    tcase_add_loop_test(tests, files_saved_in_other_ways_read_alike, 0, COUNT(same_files));
    tcase_add_loop_test(tests, bad_number_gets_its_line_and_text, 0, COUNT(bad_files));
    tcase_add_test(tests, empty_and_endless_files);
    suite_add_tcase(suite, tests);
    return suite;
}
