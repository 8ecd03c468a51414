/* A combine's bytes, and its table under keys that were chosen to collide. */
#include "dataplane/engine/combine/table.h"
#include "proto/message.h"
#include "proto/wire.h"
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

static bool travels(const struct recipe *sent)
{
    static struct message message, read;
    static uint8_t bytes[MESSAGE_SIZE_MAX];

    message =
        (struct message){.kind = MESSAGE_SEAL,
                         .seal = {.size = 1, .layout = {0, 1440, 1}, .branch_count = 1, .recipe = *sent}};
    return message_read(&read, bytes, message_write(&message, bytes));
}

/* A switch runs a program's merge over as many words as the recipe says. */
START_TEST(a_programs_field_must_cover_its_partial)
{
    const struct recipe good = {1,
                                3,
                                {FIELD_PROGRAM + 1, FIELD_PROGRAM + 1, FIELD_SUM},
                                {.count = 2, .ids = {{"a", 1, 8, 8, 8}, {"b", 1, 8, 9, 8}}}};
    struct recipe bad[] = {good, good, good, good, good, good, good};

    bad[0].field_count = 1;
    bad[1].fields[1] = FIELD_PROGRAM;
    bad[2].operators.count = 1;
    bad[3].fields[2] = FIELD_END;
    bad[4].operators.ids[0].partial_size = 0;
    bad[5].operators.ids[0].name[0] = 'b';
    bad[6].operators.ids[0].name[0] = '\x1b';
    ck_assert(travels(&good));
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        ck_assert_msg(!travels(&bad[i]), "recipe %zu", i);
}
END_TEST

START_TEST(the_largest_recipe_fits_the_largest_seal_and_the_smallest_chunk)
{
    static struct message message = {
        .kind = MESSAGE_SEAL,
        .seal = {.size = LIMIT_RANKS,
                 .layout = {0, 1440, LIMIT_SHARDS},
                 .recipe = {1, RECIPE_WORDS_MAX, .operators.count = OPERATORS_MAX},
                 .branch_count = SEAL_BRANCHES_MAX,
                 .branches[0].id.leaf = 1}};
    static uint8_t bytes[MESSAGE_SIZE_MAX];
    struct seal *seal = &message.seal;
    char *const names[] = {seal->key.tenant, seal->key.job, seal->key.name, seal->root};

    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        memset(names[i], 'n', LIMIT_NAME);
    memset(seal->outline, 'o', SEAL_OUTLINE_SIZE - 1);
    memset(seal->recipe.fields, FIELD_SUM, RECIPE_WORDS_MAX);
    for (int i = 0; i < OPERATORS_MAX; i++) {
        seal->recipe.operators.ids[i] = (struct operator_id){"", 1, 1, 1, 1};
        memset(seal->recipe.operators.ids[i].name, 'a' + i, OPERATOR_NAME_SIZE - 1);
    }
    ck_assert(message_read(&message, bytes, message_write(&message, bytes)));
    ck_assert_uint_le(ITEM_SIZE_MAX, wire_chunk_size(LIMIT_MTU_MIN - WIRE_TRAILER_SIZE));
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
    tcase_add_test(tests, a_programs_field_must_cover_its_partial);
    tcase_add_test(tests, the_largest_recipe_fits_the_largest_seal_and_the_smallest_chunk);
    tcase_set_timeout(tests, 60);
    suite_add_tcase(suite, tests);
    return suite;
}
