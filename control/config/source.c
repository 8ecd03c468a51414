#include "control/config/source.h"

#include "proto/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    FILE_BYTES_MAX = 256 << 10,
};

struct source {
    char raw[FILE_BYTES_MAX + 1];
    size_t raw_length;
    char text[TEXT_ROOM(FILE_BYTES_MAX)];
};

static bool read_file(struct conf *conf, struct source *source)
{
    FILE *file = fopen(conf->path, "re");

    if (!file)
        return conf_fail(conf, NULL, "cannot open the file: %s", strerror(errno));
    source->raw_length = fread(source->raw, 1, sizeof source->raw, file);
    int cause = ferror(file) ? errno : 0;
    fclose(file);
    if (cause)
        return conf_fail(conf, NULL, "cannot read the file: %s", strerror(cause));
    if (source->raw_length > FILE_BYTES_MAX)
        return conf_fail(conf, NULL, "larger than %s, the limit for a configuration; is it the right file?",
                         text_size(FILE_BYTES_MAX).text);
    return true;
}

static bool decode(struct conf *conf, struct source *source)
{
    return text_from_file(source->text, source->raw, source->raw_length) ||
           conf_fail(conf, NULL, "not a text file; save it as UTF-8");
}

static void unify_line_ends(char *text)
{
    char *out = text;

    for (const char *in = text; *in; in++) {
        size_t returns = strspn(in, "\r");

        if (returns && in[returns] == '\n')
            in += returns;
        else if (returns) {
            memset(out, '\n', returns);
            out += returns;
            in += returns - 1;
            continue;
        }
        *out++ = *in;
    }
    *out = 0;
}

static bool explain_syntax(struct conf *conf, const char *text)
{
    unsigned line = (unsigned)config_error_line(&conf->tree);
    const char *cause = config_error_text(&conf->tree);
    const char *advice = "write NAME = VALUE; with lists in ( ), groups in { } and commas between entries";

    for (unsigned i = 1; i < line && strchr(text, '\n'); i++)
        text = strchr(text, '\n') + 1;
    text += strspn(text, " \t");
    if (strstr(cause, "duplicate"))
        advice = "give each setting once";
    size_t length = strcspn(text, "\n");
    if (!text[strspn(text, "\n")])
        return conf_fail_at(conf, line, "the file ends in the middle of a setting; %s", advice);
    return conf_fail_at(conf, line, "%s in `%.*s`; %s", cause, length > 200 ? 200 : (int)length, text,
                        advice);
}

static bool parse(struct conf *conf, const char *text)
{
    char *screened = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&screened, &length);

    if (!out)
        return conf_fail(conf, NULL, "out of memory");
    bool good = source_screen(conf, text, out);
    if (fclose(out) != 0)
        good = conf_fail(conf, NULL, "out of memory");
    if (good && !config_read_string(&conf->tree, screened))
        good = explain_syntax(conf, text);
    free(screened);
    return good;
}

bool source_parse(struct conf *conf)
{
    struct source *source = calloc(1, sizeof *source);

    if (!source)
        return conf_fail(conf, NULL, "out of memory");
    bool good = read_file(conf, source) && decode(conf, source);
    if (good) {
        unify_line_ends(source->text);
        good = parse(conf, source->text);
    }
    free(source);
    return good;
}
