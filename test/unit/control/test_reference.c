/* Keeps docs/configuration.md and conf/ in step with the table of settings. Runs in the source root. */
#include "control/config/settings.h"
#include "test/unit/control/cases.h"

#include <glob.h>
#include <inttypes.h>

static char page[1 << 16];

static void read_page(void)
{
    FILE *file = fopen("docs/configuration.md", "r");

    ck_assert_ptr_nonnull(file);
    ck_assert_uint_gt(fread(page, 1, sizeof page - 1, file), 0);
    fclose(file);
}

static struct phrase values_of(const struct setting *setting)
{
    struct phrase values = {""};

    if (setting->type == SETTING_SIZE)
        phrase_add(&values, "| %s to %s", text_size((uint64_t)setting->min).text,
                   text_size((uint64_t)setting->max).text);
    else if (setting->type == SETTING_SECONDS)
        phrase_add(&values, "| %g to %g ", (double)setting->min / 1000, (double)setting->max / 1000);
    else if (setting->max)
        phrase_add(&values, "| %" PRId64 " to %" PRId64 " ", setting->min, setting->max);
    for (size_t i = 0; setting->choices && setting->choices[i]; i++)
        phrase_add(&values, "%s`\"%s\"`", i ? ", " : "| ", setting->choices[i]);
    return values;
}

static void check_section(const struct section *section)
{
    struct phrase heading = {""};

    phrase_add(&heading, " %s\n\n", section->noun);
    const char *row = strstr(page, heading.text);
    ck_assert_msg(row, "no heading for a %s", section->noun);
    row = strchr(strstr(row, "\n|---") + 1, '\n') + 1;
    for (const struct setting *setting = section->settings; setting->name; setting++) {
        struct phrase line = {""};
        struct phrase start = {""};

        phrase_add(&line, "%.*s", (int)strcspn(row, "\n"), row);
        phrase_add(&start, "| `%s` | %s", setting->name, setting->required ? "required |" : "");
        if (setting->fallback)
            phrase_add(&start, "`%s` |", setting->fallback);
        assert_contains(line.text, start.text);
        assert_contains(line.text, values_of(setting).text);
        row = strchr(row, '\n') + 1;
    }
    ck_assert_msg(*row == '\n', "not a setting: %.60s", row);
}

START_TEST(the_page_lists_exactly_the_settings)
{
    check_section(&switch_section);
    for (const struct setting *setting = switch_section.settings; setting->name; setting++)
        if (setting->section)
            check_section(setting->section);
}

START_TEST(every_example_loads_and_is_listed)
{
    glob_t examples;

    ck_assert_int_eq(glob("conf/*.conf", 0, NULL, &examples), 0);
    for (size_t i = 0; i < examples.gl_pathc; i++) {
        struct conf *conf = conf_create();

        ck_assert_msg(conf_load(conf, examples.gl_pathv[i]), "%s", conf->error);
        assert_contains(page, examples.gl_pathv[i]);
        conf_destroy(conf);
    }
    globfree(&examples);
}

Suite *unit_suite(void)
{
    TCase *tcase = tcase_create("reference");

    tcase_add_checked_fixture(tcase, read_page, NULL);
    tcase_add_test(tcase, the_page_lists_exactly_the_settings);
    tcase_add_test(tcase, every_example_loads_and_is_listed);
    return suite_of("reference", tcase);
}
