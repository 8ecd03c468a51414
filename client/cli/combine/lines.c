#include "client/cli/combine/lines.h"

#include "client/cli/message.h"
#include "proto/text.h"

#include <stdarg.h>
#include <string.h>

int lines_refuse(const struct lines *lines, const char *format, ...)
{
    char cause[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return message(EXIT_FAILED, "%s, line %zu: %s", lines->reader.name, lines->number, cause);
}

static int read_line(struct lines *lines)
{
    size_t length = 0;

    lines->number++;
    for (;;) {
        int character = reader_next(&lines->reader);
        bool skipped = character == '\n' && lines->after_return;

        lines->after_return = character == '\r';
        lines->ended = character == EOF;
        if (skipped)
            continue;
        if (character == EOF || character == '\n' || character == '\r')
            break;
        if (character == READER_BROKEN || character == 0)
            return lines_refuse(lines, "has %s; save the file as UTF-8 text",
                                character ? "broken UTF-16" : "a NUL");
        if (length >= LINES_BYTES)
            return lines_refuse(lines, "is longer than %d bytes; put each record on a line of its own",
                                LINES_BYTES);
        length += reader_store(&lines->reader, lines->text + length, character);
    }
    lines->text[length] = '\0';
    if (lines->ended && reader_check(&lines->reader) != EXIT_DONE)
        return EXIT_FAILED;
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
