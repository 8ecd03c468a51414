#include "client/cli/numbers/input.h"

#include "client/cli/message.h"
#include "client/cli/numbers/number.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    WORD_BYTES = 2000, /* the longest double, written out in full, has under 1100 */
    SHOWN_BYTES = 60,
    REPLACEMENT = 0xfffd,
};

enum encoding {
    UTF8,
    UTF16_LITTLE,
    UTF16_BIG,
};

struct reader {
    FILE *file;
    const char *name;
    enum encoding encoding;
    int ahead[2]; /* the bytes that told the encoding, the next one last */
    int ahead_count;
    size_t line;
    char word[WORD_BYTES + 8];
    size_t length;
};

static int next_byte(struct reader *reader)
{
    return reader->ahead_count > 0 ? reader->ahead[--reader->ahead_count] : getc_unlocked(reader->file);
}

/* Without a mark, UTF-16 shows by the zero byte in its first digit. */
static void detect_encoding(struct reader *reader)
{
    int first = next_byte(reader), second = first == EOF ? EOF : next_byte(reader);

    if ((first == 0xff && second == 0xfe) || (first > 0 && second == 0))
        reader->encoding = UTF16_LITTLE;
    else if ((first == 0xfe && second == 0xff) || (first == 0 && second > 0))
        reader->encoding = UTF16_BIG;
    reader->ahead[1] = first;
    reader->ahead[0] = second;
    reader->ahead_count = 2;
}

/* A UTF-16 unit as UTF-8. One that cannot stand in a C string by itself becomes the replacement character. */
static void append(struct reader *reader, int unit)
{
    unsigned char *end = (unsigned char *)reader->word + reader->length;

    if (unit == 0 || (unit >= 0xd800 && unit <= 0xdfff))
        unit = REPLACEMENT;
    if (unit < 0x80 || (reader->encoding == UTF8 && unit != REPLACEMENT)) {
        *end++ = (unsigned char)unit;
    } else if (unit < 0x800) {
        *end++ = (unsigned char)(0xc0 | unit >> 6);
        *end++ = (unsigned char)(0x80 | (unit & 0x3f));
    } else {
        *end++ = (unsigned char)(0xe0 | unit >> 12);
        *end++ = (unsigned char)(0x80 | (unit >> 6 & 0x3f));
        *end++ = (unsigned char)(0x80 | (unit & 0x3f));
    }
    *end = '\0';
    reader->length = (size_t)((char *)end - reader->word);
}

/* A byte of UTF-8, a unit of UTF-16, or EOF. */
static int next_unit(struct reader *reader)
{
    int first = next_byte(reader);

    if (first == EOF || reader->encoding == UTF8)
        return first;

    int second = next_byte(reader);
    if (second == EOF)
        return REPLACEMENT;
    return reader->encoding == UTF16_LITTLE ? second << 8 | first : first << 8 | second;
}

/* Drops what cannot be seen from both ends, and turns a typeset minus into a hyphen. Between digits, a
 * no-break space groups thousands, so there it stays and the word is refused. */
static char *tidy(char *word)
{
    /* A byte order mark, a no-break space and a zero-width space. */
    static const char *const unseen[] = {"\xef\xbb\xbf", "\xc2\xa0", "\xe2\x80\x8b"};
    static const char minus[] = "\xe2\x88\x92";

    for (size_t i = 0; i < COUNT(unseen);) {
        size_t length = strlen(word), size = strlen(unseen[i]);
        bool leads = strncmp(word, unseen[i], size) == 0;
        bool trails = length >= size && strcmp(word + length - size, unseen[i]) == 0;

        if (leads)
            word += size;
        else if (trails)
            word[length - size] = '\0';
        i = leads || trails ? 0 : i + 1;
    }
    if (strncmp(word, minus, strlen(minus)) == 0) {
        word += strlen(minus) - 1;
        *word = '-';
    }
    return word;
}

/* Takes the number out of a spreadsheet's cell: a comma may follow it, and quotes may enclose it. */
static char *unwrap(char *word)
{
    size_t length = strlen(word);

    if (length > 1 && word[length - 1] == ',')
        word[--length] = '\0';
    if (length <= 2 || word[0] != '"' || word[length - 1] != '"')
        return word;
    word[length - 1] = '\0';
    return word + 1;
}

static int refuse(const struct reader *reader, const char *word, const char *cause, const char *type)
{
    size_t shown = strnlen(word, SHOWN_BYTES);

    return message(EXIT_FAILED, "%s, line %zu: \"%.*s%s\" %s%s", reader->name, reader->line, (int)shown, word,
                   word[shown] ? "..." : "", cause, type);
}

static bool make_room(struct numbers *numbers)
{
    if (numbers->count < numbers->capacity)
        return true;

    size_t capacity = numbers->capacity * 2 + 1024;
    char *values = reallocarray(numbers->values, capacity, trib_type_size(numbers->type));

    if (!values)
        return false;
    numbers->values = values;
    numbers->capacity = capacity;
    return true;
}

static int end_word(struct reader *reader, struct numbers *numbers)
{
    const char *word = reader->length ? unwrap(tidy(reader->word)) : "",
               *type = trib_type_name(numbers->type);

    reader->length = 0;
    if (*word == '\0')
        return EXIT_DONE;
    if (!make_room(numbers))
        return message(EXIT_FAILED, "%s: no memory for more than %zu numbers", reader->name, numbers->count);
    switch (
        number_parse(numbers->type, word, numbers->values + numbers->count * trib_type_size(numbers->type))) {
    case NUMBER_OK:
        numbers->count++;
        return EXIT_DONE;
    case NUMBER_COMMA:
        return refuse(reader, word,
                      "is ambiguous: write decimals with a point, leave out thousands separators, "
                      "and put blanks or line breaks between numbers",
                      "");
    case NUMBER_FRACTION:
        return refuse(reader, word, "is not a whole number; use --type f64 instead of ", type);
    case NUMBER_RANGE:
        return refuse(reader, word, "does not fit --type ", type);
    default:
        return refuse(reader, word, "is not a number of type ", type);
    }
}

static int read_all(struct reader *reader, struct numbers *numbers)
{
    int status = EXIT_DONE;

    detect_encoding(reader);
    for (int unit = 0, previous = 0; status == EXIT_DONE && unit != EOF; previous = unit) {
        unit = next_unit(reader);
        if (unit == EOF && ferror(reader->file))
            return message(EXIT_FAILED, "cannot read %s: %m", reader->name);
        if (unit == EOF || unit == ' ' || (unit >= '\t' && unit <= '\r')) {
            status = end_word(reader, numbers);
            reader->line += unit == '\r' || (unit == '\n' && previous != '\r');
        } else if (reader->length < WORD_BYTES) {
            append(reader, unit);
        } else {
            status = refuse(reader, reader->word,
                            "is too long for a number; put blanks or line breaks between them", "");
        }
    }
    return status;
}

int input_read(const char *path, struct numbers *numbers)
{
    bool from_stdin = !path || strcmp(path, "-") == 0;
    struct reader reader = {
        .file = from_stdin ? stdin : fopen(path, "re"),
        .name = from_stdin ? "standard input" : path,
        .line = 1,
    };

    if (!reader.file)
        return message(EXIT_FAILED, "cannot open %s: %m", path);

    int status = read_all(&reader, numbers);
    if (!from_stdin)
        fclose(reader.file);
    return status;
}
