#include "client/cli/reader.h"

#include "client/cli/message.h"

#include <string.h>

int reader_open(struct reader *reader, const char *path)
{
    bool from_stdin = !path || strcmp(path, "-") == 0;

    *reader = (struct reader){.file = from_stdin ? stdin : fopen(path, "re"),
                              .name = from_stdin ? "standard input" : path};
    return reader->file ? EXIT_DONE : message(EXIT_FAILED, "cannot open %s: %m", path);
}

void reader_close(struct reader *reader)
{
    if (reader->file && reader->file != stdin)
        fclose(reader->file);
}

int reader_check(const struct reader *reader)
{
    return ferror(reader->file) ? message(EXIT_FAILED, "cannot read %s: %m", reader->name) : EXIT_DONE;
}

static int next_byte(struct reader *reader)
{
    return reader->ahead_count > 0 ? reader->ahead[--reader->ahead_count] : getc_unlocked(reader->file);
}

/* Without a mark, UTF-16 shows by the zero byte in its first character. */
static void detect_encoding(struct reader *reader)
{
    int first = next_byte(reader), second = first == EOF ? EOF : next_byte(reader);
    bool little_endian = (first == 0xff && second == 0xfe) || (reader->guesses && first > 0 && second == 0);

    reader->big_endian = (first == 0xfe && second == 0xff) || (reader->guesses && first == 0 && second > 0);
    reader->wide = little_endian || reader->big_endian;
    reader->ahead[1] = first;
    reader->ahead[0] = second;
    reader->ahead_count = 2;
    reader->begun = true;
}

static int next_unit(struct reader *reader)
{
    int first = next_byte(reader), second = first == EOF ? EOF : next_byte(reader);

    if (second == EOF)
        return first == EOF ? EOF : READER_BROKEN;
    return reader->big_endian ? first << 8 | second : second << 8 | first;
}

static int next_point(struct reader *reader)
{
    int high = next_unit(reader);

    if (high < 0xd800 || high > 0xdfff)
        return high;

    int low = high < 0xdc00 ? next_unit(reader) : READER_BROKEN;
    return low >= 0xdc00 && low <= 0xdfff ? 0x10000 + ((high - 0xd800) << 10) + low - 0xdc00 : READER_BROKEN;
}

int reader_decode(struct reader *reader)
{
    if (!reader->begun)
        detect_encoding(reader);
    return reader->wide ? next_point(reader) : next_byte(reader);
}
