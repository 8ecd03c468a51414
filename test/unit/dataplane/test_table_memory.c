/* The heap, the index and the integers of a space's table, each against a plain model. */
#include "dataplane/engine/atomics/decimal.h"
#include "dataplane/engine/space/index.h"
#include "test/unit/unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    PAGES = 1000,
    ITEMS = 100000
};

static struct page pages[PAGES];
static struct heap heap;
static void *items[ITEMS];

static void supply(unsigned count)
{
    heap_init(&heap);
    for (unsigned i = 0; i < count; i++)
        pages[i].cell.next = i + 1 < count ? &pages[i + 1].cell : NULL;
    heap_supply(&heap, &pages[0].cell);
}

static uint64_t scatter(uint64_t number)
{
    number = (number + 1) * UINT64_C(0x9E3779B97F4A7C15);
    return (number ^ number >> 31) * UINT64_C(0xBF58476D1CE4E5B9);
}

START_TEST(every_size_has_the_least_class_that_holds_it)
{
    for (size_t size = 17; size <= HEAP_BLOCK_MAX; size++) {
        unsigned class = heap_class(size);

        ck_assert(class < HEAP_CLASSES && heap_class_size(class) >= size &&
                  heap_class_size(class - 1) < size);
    }
}

START_TEST(blocks_do_not_overlap_and_empty_pages_come_back)
{
    size_t sizes[2000] = {0};

    supply(PAGES);
    for (uint64_t step = 0; step < 52000; step++) {
        size_t i = step < 50000 ? (scatter(step) >> 32) % 2000 : step - 50000;
        uint8_t *block = items[i];

        if (block) {
            ck_assert(block[2] == (uint8_t)i && memcmp(block + 2, block + 3, sizes[i] - 3) == 0);
            heap_free(&heap, block);
            items[i] = NULL;
        } else if (step < 50000) {
            sizes[i] = 17 + (scatter(~step) >> 32) % (HEAP_BLOCK_MAX - 16);
            items[i] = heap_allocate(&heap, sizes[i]);
            memset((uint8_t *)items[i] + 2, (int)i, sizes[i] - 2);
        }
    }
    ck_assert_uint_eq(heap.spare_count, PAGES);
}

START_TEST(only_the_journal_gets_the_reserve)
{
    supply(HEAP_RESERVE);
    ck_assert_ptr_null(heap_allocate(&heap, 64));
    ck_assert(heap.hungry);
    for (unsigned i = 0; i < HEAP_RESERVE; i++)
        ck_assert_ptr_nonnull(heap_lend_page(&heap));
    ck_assert_ptr_null(heap_lend_page(&heap));
}

/* Pairs of names share a hash. */
static struct name name_of(const uint32_t *number)
{
    return (struct name){(const uint8_t *)number, (uint32_t)(scatter(*number / 2) >> 32), sizeof *number};
}

START_TEST(the_index_finds_what_it_holds_as_it_grows)
{
    struct index index = {0};

    supply(PAGES);
    for (uint32_t i = 0; i < ITEMS; i++) {
        struct name name = name_of(&i);

        items[i] = index_create(&index, &heap, &name, sizeof(struct entry), 32);
        index_insert(&index, &heap, items[i]);
    }
    ck_assert_uint_eq(index.size, 2 * ITEMS);
    for (uint32_t i = 0; i < ITEMS; i++) {
        struct name name = name_of(&i);
        bool found = index_find(&index, &name) == items[i];

        index_remove(&index, items[i]);
        heap_free(&heap, items[i]);
        if (!found || index_find(&index, &name))
            ck_abort_msg("entry %u", i);
    }
    index_trim(&index, &heap);
    ck_assert_uint_eq(heap.spare_count, PAGES);
}

static void check_decimal(int64_t value)
{
    uint8_t buffer[DECIMAL_BUFFER];
    char expected[DECIMAL_BUFFER];
    const uint8_t *text = decimal_write(buffer, value);
    size_t size = sprintf(expected, "%" PRId64, value);
    int64_t read = 0;

    if (text + size != buffer + DECIMAL_BUFFER || memcmp(text, expected, size) != 0 ||
        !decimal_read(text, size, &read) || read != value)
        ck_abort_msg("%s", expected);
}

START_TEST(integers_are_written_as_printf_would_and_read_back)
{
    check_decimal(INT64_MIN);
    check_decimal(INT64_MAX);
    for (uint64_t power = 1; power <= INT64_MAX; power *= 10) {
        check_decimal((int64_t)power);
        check_decimal(1 - (int64_t)power);
    }
    for (int64_t i = 0; i < ITEMS; i++) {
        check_decimal(i * 10001);
        check_decimal((int64_t)scatter(i) / (INT64_C(1) << i % 63));
    }
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("table-memory");
    TCase *tcase = tcase_create("table-memory");

    tcase_set_timeout(tcase, 60);
    tcase_add_test(tcase, every_size_has_the_least_class_that_holds_it);
    tcase_add_test(tcase, blocks_do_not_overlap_and_empty_pages_come_back);
    tcase_add_test(tcase, only_the_journal_gets_the_reserve);
    tcase_add_test(tcase, the_index_finds_what_it_holds_as_it_grows);
    tcase_add_test(tcase, integers_are_written_as_printf_would_and_read_back);
    suite_add_tcase(suite, tcase);
    return suite;
}
