#include "client/cli/combine/lines.h"

#include "client/cli/message.h"
#include "proto/text.h"

#include <stdarg.h>
#include <string.h>

enum {
    BROKEN = -2 /* as a character: UTF-16 that is not valid */
};

int lines_open(struct lines *lines, const char *path)
{
    bool from_stdin = !path || strcmp(path, "-") == 0;

    lines->file = from_stdin ? stdin : fopen(path, "re");
    lines->name = from_stdin ? "standard input" : path;
    return lines->file ? EXIT_DONE : message(EXIT_FAILED, "cannot open %s: %m", path);
}

void lines_close(struct lines *lines)
{
    if (lines->file && lines->file != stdin)
        fclose(lines->file);
}

int lines_refuse(const struct lines *lines, const char *format, ...)
{
    char cause[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return message(EXIT_FAILED, "%s, line %zu: %s", lines->name, lines->number, cause);
}

static int next_byte(struct lines *lines)
{
    return lines->ahead_count > 0 ? lines->ahead[--lines->ahead_count] : getc_unlocked(lines->file);
}

static void detect_encoding(struct lines *lines)
{
    int first = next_byte(lines), second = first == EOF ? EOF : next_byte(lines);

    lines->big_endian = first == 0xfe && second == 0xff;
    lines->wide = lines->big_endian || (first == 0xff && second == 0xfe);
    lines->ahead[1] = first;
    lines->ahead[0] = second;
    lines->ahead_count = 2;
}

static int next_unit(struct lines *lines)
{
    int first = next_byte(lines), second = first == EOF ? EOF : next_byte(lines);

    if (second == EOF)
        return first == EOF ? EOF : BROKEN;
    return lines->big_endian ? first << 8 | second : second << 8 | first;
}

static int next_wide(struct lines *lines)
{
    int high = next_unit(lines);

    if (high < 0xd800 || high > 0xdfff)
        return high;
    int low = high < 0xdc00 ? next_unit(lines) : BROKEN;
    return low >= 0xdc00 && low <= 0xdfff ? 0x10000 + ((high - 0xd800) << 10) + low - 0xdc00 : BROKEN;
}

static size_t write_utf8(char *out, int character)
{
    unsigned more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

    out[0] = (char)(more ? 0xff80 >> more | character >> 6 * more : character);
    for (unsigned i = 1; i <= more; i++)
        out[i] = (char)(0x80 | (character >> 6 * (more - i) & 0x3f));
    return more + 1;
}

static int read_line(struct lines *lines)
{
    size_t length = 0;

    if (lines->number++ == 0)
        detect_encoding(lines);
    for (;;) {
        int character = lines->wide ? next_wide(lines) : next_byte(lines);
        bool skipped = character == '\n' && lines->after_return;

        lines->after_return = character == '\r';
        lines->ended = character == EOF;
        if (skipped)
            continue;
        if (character == EOF || character == '\n' || character == '\r')
            break;
        if (character == BROKEN || character == 0)
            return lines_refuse(lines, "has %s; save the file as UTF-8 text",
                                character ? "broken UTF-16" : "a NUL");
        if (length >= LINES_BYTES)
            return lines_refuse(lines, "is longer than %d bytes; put each record on a line of its own",
                                LINES_BYTES);
        if (lines->wide)
            length += write_utf8(lines->text + length, character);
        else
            lines->text[length++] = (char)character;
    }
    lines->text[length] = '\0';
    if (lines->ended && ferror(lines->file))
        return message(EXIT_FAILED, "cannot read %s: %m", lines->name);
    /* The same key in another encoding would silently count as another key. */
    if (text_valid_prefix(lines->text, length) < length)
        return lines_refuse(lines, "is not UTF-8; convert the file, as with iconv -f latin1 -t utf-8");
    return EXIT_DONE;
}

int lines_next(struct lines *lines, char **line)
{
    while (!lines->ended) {
        int status = read_line(lines);

        if (status != EXIT_DONE)
            return status;
        /* Files that were joined with cat have a mark each. */
        for (*line = lines->text; strncmp(*line, TEXT_BYTE_ORDER_MARK, strlen(TEXT_BYTE_ORDER_MARK)) == 0;)
            *line += strlen(TEXT_BYTE_ORDER_MARK);
        if ((*line)[strspn(*line, " \t\f\v")])
            return EXIT_DONE;
    }
    *line = NULL;
    return EXIT_DONE;
}
