/* libconfig 1.5 wraps integers to 32 bits, silently drops the rest of a file after an unclosed comment,
 * and says only "syntax error" for the commonest slips. One pass over the tokens deals with these. */
#include "control/config/source.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEPTH_MAX = 8,
    SHOWN_MAX = 80,
};

struct screen {
    struct conf *conf;
    FILE *out;
    const char *at;
    unsigned line;
    char last; /* the last punctuation mark, 'n' after a name, 'v' after a value or '"' after text */
    struct {
        char mark;
        unsigned line;
    } open[DEPTH_MAX];
    unsigned depth;
};

static size_t starts_with_any(const char *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (strncmp(text, *prefixes, strlen(*prefixes)) == 0)
            return strlen(*prefixes);
    return 0;
}

/* The length of the space or comment at `text`; 0 for anything else, and for an unclosed comment. */
static size_t blank_length(const char *text)
{
    /* Byte-order mark, no-break and zero-width spaces, and the end-of-file mark of DOS. */
    static const char *const invisible[] = {"\ufeff", "\u00a0", "\u202f", "\u200b", "\x1a", NULL};

    if (isspace((unsigned char)*text))
        return 1;
    if (*text == '#' || strncmp(text, "//", 2) == 0)
        return strcspn(text, "\n");
    if (strncmp(text, "/*", 2) == 0) {
        const char *end = strstr(text + 2, "*/");

        return end ? (size_t)(end + 2 - text) : 0;
    }
    return starts_with_any(text, invisible);
}

static void skip_blanks(struct screen *screen)
{
    for (size_t length; (length = blank_length(screen->at));) {
        for (; length; length--) {
            bool newline = *screen->at++ == '\n';

            screen->line += newline;
            fputc(newline ? '\n' : ' ', screen->out);
        }
    }
}

static char next_mark(const char *text)
{
    for (size_t length; (length = blank_length(text));)
        text += length;
    return *text;
}

static bool copy(struct screen *screen, size_t length, char kind)
{
    fwrite(screen->at, 1, length, screen->out);
    screen->at += length;
    screen->last = kind;
    return true;
}

static bool expects_value(const struct screen *screen)
{
    if (screen->depth && screen->open[screen->depth - 1].mark != '{')
        return true;
    return screen->last == '=' || screen->last == ':';
}

static bool take_text(struct screen *screen)
{
    const char *end = screen->at + 1;

    for (; *end != '"'; end++) {
        if (!*end || *end == '\n')
            return conf_fail_at(screen->conf, screen->line, "a closing \" is missing on this line");
        if (strncasecmp(end, "\\x00", 4) == 0)
            return conf_fail_at(screen->conf, screen->line, "text cannot hold \\x00; remove it");
        end += *end == '\\' && (end[1] == '"' || end[1] == '\\');
    }
    size_t length = (size_t)(end + 1 - screen->at);
    /* libconfig would join the two, and it leaks text that it does not expect. */
    if (screen->last == '"' || screen->last == 'v' || !expects_value(screen))
        return conf_fail_at(screen->conf, screen->line,
                            "%.*s is out of place; write NAME = VALUE; with no quotes around the name",
                            length > SHOWN_MAX ? SHOWN_MAX : (int)length, screen->at);
    return copy(screen, length, '"');
}

/* With an L, libconfig keeps all 64 bits, and the table's ranges then judge the true value. */
static bool take_value(struct screen *screen, const char *word, size_t length)
{
    bool hexadecimal = strncasecmp(word, "0x", 2) == 0;
    char *end;

    errno = 0;
    (void)strtoll(word, &end, hexadecimal ? 16 : 10);
    if (end != word && (!*end || strcmp(end, "L") == 0 || strcmp(end, "LL") == 0)) {
        if (errno == ERANGE)
            return conf_fail_at(screen->conf, screen->line, "%s is too large for any setting", word);
        copy(screen, length, 'v');
        fputs(*end ? "" : "L", screen->out);
        return true;
    }
    (void)strtod(word, &end);
    bool real = !*end && !word[strspn(word, "0123456789.eE+-")];
    if (real || strcasecmp(word, "true") == 0 || strcasecmp(word, "false") == 0)
        return copy(screen, length, 'v');
    if (next_mark(screen->at + length) == '=')
        return conf_fail_at(screen->conf, screen->line,
                            "%s is out of place; look before it for a missing value or bracket", word);
    return conf_fail_at(screen->conf, screen->line,
                        "%s is not a number, true or false; text, addresses and sizes need double quotes, as "
                        "in \"%s\"",
                        word, word);
}

static bool take_word(struct screen *screen)
{
    size_t length = 1;
    struct phrase word = {""};

    while (screen->at[length] && !strchr("=:;,(){}[]\"", screen->at[length]) &&
           !blank_length(screen->at + length))
        length++;
    phrase_add(&word, "%.*s", length > SHOWN_MAX ? SHOWN_MAX : (int)length, screen->at);
    if (length > SHOWN_MAX)
        return conf_fail_at(screen->conf, screen->line, "%s... is too long for a name or a number",
                            word.text);
    if (expects_value(screen))
        return take_value(screen, word.text, length);
    if (!isalpha((unsigned char)word.text[0]))
        return conf_fail_at(screen->conf, screen->line,
                            "%s stands where a setting's name should; a number has a decimal point and no "
                            "separators, and a comment starts with #",
                            word.text);
    char next = next_mark(screen->at + length);
    if (next != '=' && next != ':')
        return conf_fail_at(screen->conf, screen->line,
                            "%s is not followed by =; write NAME = VALUE; and start a comment with #",
                            word.text);
    return copy(screen, length, 'n');
}

static bool take_opening(struct screen *screen)
{
    if (screen->depth == DEPTH_MAX)
        return conf_fail_at(screen->conf, screen->line, "brackets are nested too deeply");
    screen->open[screen->depth].mark = *screen->at;
    screen->open[screen->depth++].line = screen->line;
    /* A list takes all that an array does, and groups too, so [ ] may stand for ( ). */
    fputc(*screen->at == '{' ? '{' : '(', screen->out);
    screen->last = *screen->at++;
    return true;
}

static bool take_closing(struct screen *screen)
{
    char mark = *screen->at++;

    if (!screen->depth)
        return conf_fail_at(screen->conf, screen->line, "this %c closes nothing; remove it", mark);
    screen->depth--;
    char opening = screen->open[screen->depth].mark;
    if (strchr("(){}[]", opening)[1] != mark)
        return conf_fail_at(screen->conf, screen->line, "this %c does not close the %c of line %u", mark,
                            opening, screen->open[screen->depth].line);
    fputc(mark == '}' ? '}' : ')', screen->out);
    screen->last = 'v';
    return true;
}

static bool take_token(struct screen *screen)
{
    static const char *const wrong_quotes[] = {"'", "\u2018", "\u2019", "\u201c", "\u201d", "\u201e", NULL};
    char mark = *screen->at;

    if (strncmp(screen->at, "/*", 2) == 0)
        return conf_fail_at(screen->conf, screen->line, "this comment is never closed; end it with */");
    if (strncmp(screen->at, "@include", 8) == 0)
        return conf_fail_at(screen->conf, screen->line, "@include is not supported; keep all in one file");
    if (starts_with_any(screen->at, wrong_quotes))
        return conf_fail_at(screen->conf, screen->line, "text needs straight double quotes: \"");
    if (mark == '"')
        return take_text(screen);
    if (strchr("({[", mark))
        return take_opening(screen);
    if (strchr(")}]", mark))
        return take_closing(screen);
    if (!strchr("=:;,", mark))
        return take_word(screen);
    /* libconfig 1.5 refuses a comma after the last entry. */
    char next = next_mark(screen->at + 1);
    if (mark == ',' && (next == ')' || next == ']')) {
        screen->at++;
        return true;
    }
    return copy(screen, 1, mark);
}

bool source_screen(struct conf *conf, const char *text, FILE *out)
{
    struct screen screen = {.conf = conf, .out = out, .at = text, .line = 1, .last = ';'};

    for (skip_blanks(&screen); *screen.at; skip_blanks(&screen))
        if (!take_token(&screen))
            return false;
    if (screen.depth)
        return conf_fail_at(conf, screen.open[screen.depth - 1].line, "this %c is never closed",
                            screen.open[screen.depth - 1].mark);
    return true;
}
