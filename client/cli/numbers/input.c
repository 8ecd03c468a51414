#include "client/cli/numbers/input.h"

#include "client/cli/message.h"
#include "client/cli/numbers/number.h"
#include "client/cli/reader.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    WORD_BYTES = 2000, /* the longest double, written out in full, has under 1100 */
    SHOWN_BYTES = 60,
};

#define REPLACEMENT "\xef\xbf\xbd"

struct words {
    struct reader reader;
    size_t line;
    char word[WORD_BYTES + READER_CHARACTER_BYTES];
    size_t length;
};

/* What cannot stand in a C string becomes the replacement character. */
static void append(struct words *words, int character)
{
    char *end = words->word + words->length;

    if (character > 0)
        end += reader_store(&words->reader, end, character);
    else
        end = stpcpy(end, REPLACEMENT);
    *end = '\0';
    words->length = (size_t)(end - words->word);
}

/* Drops what cannot be seen from both ends, and turns a typeset minus into a hyphen. Between digits, a
 * no-break space groups thousands, so there it stays and the word is refused. */
static char *tidy(char *word)
{
    /* A byte order mark, a no-break space and a zero-width space. */
    static const char *const unseen[] = {"\xef\xbb\xbf", "\xc2\xa0", "\xe2\x80\x8b"};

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
    return number_with_hyphen(word);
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

static int refuse(const struct words *words, const char *word, const char *cause, const char *type)
{
    size_t shown = strnlen(word, SHOWN_BYTES);

    return message(EXIT_FAILED, "%s, line %zu: \"%.*s%s\" %s%s", words->reader.name, words->line, (int)shown,
                   word, word[shown] ? "..." : "", cause, type);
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

static int end_word(struct words *words, struct numbers *numbers)
{
    const char *word = words->length ? unwrap(tidy(words->word)) : "", *type = trib_type_name(numbers->type);

    words->length = 0;
    if (*word == '\0')
        return EXIT_DONE;
    if (!make_room(numbers))
        return message(EXIT_FAILED, "%s: no memory for more than %zu numbers", words->reader.name,
                       numbers->count);
    switch (
        number_parse(numbers->type, word, numbers->values + numbers->count * trib_type_size(numbers->type))) {
    case NUMBER_OK:
        numbers->count++;
        return EXIT_DONE;
    case NUMBER_COMMA:
        return refuse(words, word,
                      "is ambiguous: write decimals with a point, leave out thousands separators, "
                      "and put blanks or line breaks between numbers",
                      "");
    case NUMBER_FRACTION:
        return refuse(words, word, "is not a whole number; use --type f64 instead of ", type);
    case NUMBER_RANGE:
        return refuse(words, word, "does not fit --type ", type);
    default:
        return refuse(words, word, "is not a number of type ", type);
    }
}

static int read_all(struct words *words, struct numbers *numbers)
{
    int status = EXIT_DONE;

    for (int character = 0, previous = 0; status == EXIT_DONE && character != EOF; previous = character) {
        character = reader_next(&words->reader);
        if (character == EOF && reader_check(&words->reader) != EXIT_DONE)
            return EXIT_FAILED;
        if (character == EOF || character == ' ' || (character >= '\t' && character <= '\r')) {
            status = end_word(words, numbers);
            words->line += character == '\r' || (character == '\n' && previous != '\r');
        } else if (words->length < WORD_BYTES) {
            append(words, character);
        } else {
            status = refuse(words, words->word,
                            "is too long for a number; put blanks or line breaks between them", "");
        }
    }
    return status;
}

int input_read(const char *path, struct numbers *numbers)
{
    struct words words = {.line = 1};
    int status = reader_open(&words.reader, path);

    words.reader.guesses = true;
    if (status == EXIT_DONE)
        status = read_all(&words, numbers);
    reader_close(&words.reader);
    return status;
}
