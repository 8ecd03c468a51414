#include "control/config/source.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

enum {
    FILE_BYTES_MAX = 256 << 10,
    TEXT_BYTES_MAX = 2 * FILE_BYTES_MAX, /* UTF-16 grows by half at most as UTF-8 */
};

struct source {
    char raw[FILE_BYTES_MAX + 1];
    size_t raw_length;
    char text[TEXT_BYTES_MAX];
    size_t length;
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

/* A file starts with a byte-order mark or with ASCII, and either gives UTF-16 away. */
static const char *wide_encoding(const struct source *source)
{
    const unsigned char *start = (const unsigned char *)source->raw;

    if (source->raw_length < 2)
        return NULL;
    if ((start[0] == 0xff && start[1] == 0xfe) || (start[0] && !start[1]))
        return "UTF-16LE";
    if ((start[0] == 0xfe && start[1] == 0xff) || (!start[0] && start[1]))
        return "UTF-16BE";
    return NULL;
}

static bool convert(struct source *source, const char *encoding)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    char *in = source->raw;
    char *out = source->text;
    size_t in_left = source->raw_length;
    size_t out_left = sizeof source->text - 1;

    if ((intptr_t)converter == -1)
        return false;
    iconv(converter, &in, &in_left, &out, &out_left);
    iconv_close(converter);
    source->length = (size_t)(out - source->text);
    return in_left == 0;
}

static bool decode(struct conf *conf, struct source *source)
{
    const char *encoding = wide_encoding(source);

    if (!encoding) {
        memcpy(source->text, source->raw, source->raw_length);
        source->length = source->raw_length;
    }
    if ((encoding && !convert(source, encoding)) || memchr(source->text, 0, source->length))
        return conf_fail(conf, NULL, "not a text file; save it as UTF-8");
    return true;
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
