#include "control/common/text.h"

#include "proto/text.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

static const char units[] = "KMGTPE";

__attribute__((format(printf, 2, 0))) static void append(struct phrase *phrase, const char *format,
                                                         va_list arguments)
{
    size_t used = strlen(phrase->text);
    size_t room = sizeof phrase->text - used;

    if ((size_t)vsnprintf(phrase->text + used, room, format, arguments) >= room)
        memcpy(phrase->text + sizeof phrase->text - sizeof "...", "...", sizeof "...");
}

void phrase_add(struct phrase *phrase, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    append(phrase, format, arguments);
    va_end(arguments);
}

struct phrase phrase_of(const char *format, ...)
{
    struct phrase phrase = {""};
    va_list arguments;

    va_start(arguments, format);
    append(&phrase, format, arguments);
    va_end(arguments);
    return phrase;
}

void phrase_list(struct phrase *phrase, const char *item)
{
    phrase_add(phrase, "%s%s", phrase->text[0] ? ", " : "", item);
}

struct phrase text_size(uint64_t bytes)
{
    struct phrase phrase = {""};
    double value = (double)bytes / 1024;
    size_t unit = 0;

    if (bytes < 1024) {
        phrase_add(&phrase, "%u B", (unsigned)bytes);
        return phrase;
    }
    for (; value >= 1023.95; unit++)
        value /= 1024;
    phrase_add(&phrase, "%.*f %ciB", value == (double)(uint64_t)value ? 0 : 1, value, units[unit]);
    return phrase;
}

struct phrase text_ip(uint32_t ip)
{
    return phrase_of("%u.%u.%u.%u", ip >> 24, ip >> 16 & 0xFF, ip >> 8 & 0xFF, ip & 0xFF);
}

struct phrase text_mac(uint64_t mac)
{
    struct phrase phrase = {""};

    for (int shift = 40; shift >= 0; shift -= 8)
        phrase_add(&phrase, "%02x%s", (unsigned)(mac >> shift & 0xFF), shift ? ":" : "");
    return phrase;
}

bool text_parse_size(const char *text, uint64_t *bytes)
{
    char *end;

    text += strspn(text, " ");
    long double value = strtold(text, &end);
    /* strtold() also takes signs, exponents, hexadecimal and "inf". */
    if (!isdigit((unsigned char)*text) || end != text + strspn(text, "0123456789."))
        return false;
    bool fraction = memchr(text, '.', (size_t)(end - text));
    end += strspn(end, " ");
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        value *= (long double)(UINT64_C(1) << (10 * (unit - units + 1)));
        end += tolower((unsigned char)end[1]) == 'i' ? 2 : 1;
    }
    end += tolower((unsigned char)*end) == 'b';
    if (end[strspn(end, " ")] || (fraction && !unit) || value > (long double)INT64_MAX)
        return false;
    *bytes = (uint64_t)value;
    return true;
}

static locale_t utf8;

static void open_utf8(void)
{
    utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

/* The bytes of the first character, and its columns: -1 if it must not reach a terminal. Names are
 * UTF-8 whatever the user's locale is. */
static size_t next_character(const char *text, int *columns)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint32_t point;
    size_t length = text_decode_safe(text, &point);

    *columns = -1;
    if (!length)
        return 1;
    pthread_once(&once, open_utf8);
    locale_t before = uselocale(utf8);
    *columns = wcwidth((wchar_t)point);
    uselocale(before);
    return length;
}

size_t text_write(FILE *stream, const char *text)
{
    size_t total = 0;

    while (*text) {
        int columns;
        size_t length = next_character(text, &columns);

        total += columns < 0 ? TEXT_ESCAPE_BYTES * length : (size_t)columns;
        for (; length; length--, text++)
            if (stream)
                fprintf(stream, columns < 0 ? "\\x%02x" : "%c", (unsigned char)*text);
    }
    return total;
}

bool text_is_plain(const char *text)
{
    int columns = 0;

    while (*text && columns >= 0)
        text += next_character(text, &columns);
    return columns >= 0;
}

json_t *text_json(const char *text)
{
    char *escaped = NULL;
    size_t length = 0;

    if (!text || !*text)
        return json_null();
    if (text_is_utf8(text))
        return json_string(text);
    FILE *out = open_memstream(&escaped, &length);
    if (!out)
        return NULL;
    text_write(out, text);
    json_t *value = fclose(out) == 0 ? json_string(escaped) : NULL;
    free(escaped);
    return value;
}

bool complain(const char *format, ...)
{
    char message[2048];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s: ", program_invocation_short_name);
    text_write(stderr, message);
    fputc('\n', stderr);
    return false;
}

int finish_output(int status)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    complain("cannot write the output: %s", strerror(errno));
    return EXIT_FAILURE;
}

void suggestion_offer(struct suggestion *suggestion, const char *word)
{
    size_t distance = text_misspelling(suggestion->written, word);

    phrase_list(&suggestion->all, word);
    if (distance != SIZE_MAX && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = word;
        suggestion->distance = distance;
    }
}

struct phrase suggestion_text(const struct suggestion *suggestion)
{
    struct phrase phrase = {""};

    if (suggestion->best)
        phrase_add(&phrase, "did you mean \"%s\"?", suggestion->best);
    else
        phrase_add(&phrase, "choose from: %s", suggestion->all.text);
    return phrase;
}
