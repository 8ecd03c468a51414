#include "control/ctl/display.h"
#include "test/unit/control/cases.h"

static const char *const tables[][2] = {
    {"[]", ""},
    {"[{\"name\":\"a\",\"held_bytes\":1536,\"late\":[1,20],\"root\":true},"
     " {\"name\":\"longer\",\"held_bytes\":7,\"late\":[],\"root\":false}]",
     "NAME    HELD_BYTES  LATE  ROOT\n"
     "a          1.5 KiB  1,20  yes\n"
     "longer         7 B  -     no\n"},
    {"[{\"job\":\"\u4ea4\u6362\u673a\",\"n\":null},{\"job\":\"\",\"n\":0.25}]", "JOB        N\n"
                                                                                "\u4ea4\u6362\u673a     -\n"
                                                                                "-       0.25\n"},
    {"[{\"job\":\"\\u001b[2J\",\"of\":[\"a\\nb\"]}]", "JOB      OF\n"
                                                      "\\x1b[2J  a\\x0ab\n"},
};

START_TEST(tables_line_up)
{
    char text[512] = "";
    FILE *stream = fmemopen(text, sizeof text, "w");
    json_t *rows = json_loads(tables[_i][0], 0, NULL);

    ck_assert_ptr_nonnull(rows);
    display_table(stream, rows);
    fclose(stream);
    json_decref(rows);
    ck_assert_str_eq(text, tables[_i][1]);
}

START_TEST(a_record_has_a_line_for_each_key)
{
    char text[512] = "";
    FILE *stream = fmemopen(text, sizeof text, "w");
    json_t *row = json_pack("{sssi}", "name", "leaf0", "pool_bytes", 1 << 20);

    display_record(stream, row);
    fclose(stream);
    json_decref(row);
    ck_assert_str_eq(text, "name        leaf0\npool_bytes  1 MiB\n");
}

Suite *unit_suite(void)
{
    TCase *tcase = tcase_create("display");

    ADD_ROWS(tcase, tables_line_up, tables);
    tcase_add_test(tcase, a_record_has_a_line_for_each_key);
    return suite_of("display", tcase);
}
