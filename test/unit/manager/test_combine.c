/* A combine's bytes, and its table under keys that were chosen to collide. */
#include "dataplane/engine/combine/table.h"
#include "test/unit/unit.h"

#include <stdlib.h>

static const struct recipe recipe = {
    .receivers = 300, .field_count = 2, .fields = {FIELD_SUM, FIELD_MAX_F64}};
static const struct addressing spelled = {.spelled = true};

/* From memory of just that size, so that the sanitizer sees a byte too many. */
static bool reads(const uint8_t *bytes, size_t size)
{
    uint8_t *copy = memcpy(malloc(size), bytes, size);
    struct item item = {.values = (uint64_t[RECIPE_FIELDS_MAX]){0}};
    const uint8_t *end = item_read(copy, copy + size, &item, &recipe, spelled);
    bool valid = end;

    ck_assert(!valid ||
              (end <= copy + size && item.key + item.key_size <= end && item.receiver < recipe.receivers));
    free(copy);
    return valid;
}

START_TEST(a_record_has_the_documented_bytes)
{
    static const uint8_t expected[] = {2, 0x22, 0x03, 'a', 'b', 0x0B, 0xFC, 0x81, 0x07};
    struct item record = {(const uint8_t *)"ab", (uint64_t[]){-3, UINT64_C(0x3FF) << 52}, 2, 200, 2};
    uint8_t bytes[ITEM_SIZE_MAX];

    ck_assert_int_eq(item_write(bytes, &record, &recipe, spelled) - bytes, sizeof expected);
    ck_assert_mem_eq(bytes, expected, sizeof expected);
    for (size_t size = 1; size <= sizeof expected; size++)
        ck_assert(reads(bytes, size) == (size == sizeof expected));
}
END_TEST

START_TEST(numbers_of_every_length_come_back)
{
    for (unsigned bits = 1; bits <= 64; bits++) {
        for (unsigned ones = 0; ones < 2; ones++) {
            uint64_t number = ones ? UINT64_MAX >> (64 - bits) : UINT64_C(1) << (bits - 1), back;
            uint8_t bytes[2 * ITEM_NUMBER_MAX] = {0};
            const uint8_t *end = number_write(bytes, number);

            ck_assert_int_eq(end - bytes, bits > 56 ? 9 : (bits + 6) / 7);
            ck_assert(number_read(bytes, end, &back) == end && back == number);
            ck_assert(number_read(bytes, bytes + sizeof bytes, &back) == end && back == number);
            ck_assert(!number_read(bytes, end - 1, &back));
        }
    }
}
END_TEST

START_TEST(any_bytes_are_read_within_their_bounds)
{
    unsigned seed = 1, valid = 0;
    uint8_t bytes[40];

    for (unsigned round = 0; round < 20000; round++) {
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = rand_r(&seed) >> rand_r(&seed) % 31;
        bytes[0] = (bytes[0] % 16 + ITEM_KEY_MAX) % ITEM_PAD;
        valid += reads(bytes, 1 + rand_r(&seed) % sizeof bytes);
    }
    ck_assert(valid > 1000 && valid < 19000);
}
END_TEST

START_TEST(keys_that_collide_are_turned_away)
{
    static struct records table = {.recipe = &recipe};
    static struct page pages[2];
    uint32_t key = 0;
    struct item record = {(const uint8_t *)&key, (uint64_t[]){1, 0}, sizeof key, 0, sizeof key};

    for (unsigned i = 0; records_hungry(&table, &record); i++)
        records_feed(&table, &pages[i]);
    for (; key < 1000; key++)
        ck_assert(records_add(&table, &record, 1U << 31 | key * PAGE_BUCKETS) == (key < BUCKET_SLOTS));

    /* With the whole hash in common, a lookup still ends at one entry, which only its own key may change. */
    struct held *held = records_guess(&table, records_bucket(&table, 1U << 31), 1U << 31);
    ck_assert(!records_merge(&table, held, &record));
    key = 0;
    record.receiver = 1;
    ck_assert(!records_merge(&table, held, &record));
    record.receiver = 0;
    ck_assert(records_merge(&table, held, &record));
    ck_assert_uint_eq(held->values[0], 2);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("combine");
    TCase *tests = tcase_create("combine");

    tcase_add_test(tests, a_record_has_the_documented_bytes);
    tcase_add_test(tests, numbers_of_every_length_come_back);
    tcase_add_test(tests, any_bytes_are_read_within_their_bounds);
    tcase_add_test(tests, keys_that_collide_are_turned_away);
    tcase_set_timeout(tests, 60);
    suite_add_tcase(suite, tests);
    return suite;
}
