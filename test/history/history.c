/* Parses lines, and hands each name's operations to its check. */
#include "test/history/operation.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

struct history {
    struct operations all;
    size_t room;
    char *fault;
};

enum subject {
    SUBJECT_SWITCH, /* sorts first, since the check of sequences needs the crashes */
    SUBJECT_KEY,
    SUBJECT_SEQUENCE,
    SUBJECT_LOCK,
};

/* The letters of `arguments` and `results` are the cases of parse_word(). */
static const struct form {
    const char *name;
    enum subject subject;
    const char *arguments, *results;
} forms[] = {
    [VERB_READ] = {"read", SUBJECT_KEY, "", "r"},
    [VERB_WRITE] = {"write", SUBJECT_KEY, "v", "k"},
    [VERB_DELETE] = {"delete", SUBJECT_KEY, "", "y"},
    [VERB_CAS] = {"cas", SUBJECT_KEY, "ev", "yr"},
    [VERB_FAA] = {"faa", SUBJECT_KEY, "V", "R"},
    [VERB_FASUB] = {"fasub", SUBJECT_KEY, "V", "R"},
    [VERB_FAOR] = {"faor", SUBJECT_KEY, "V", "R"},
    [VERB_FAAND] = {"faand", SUBJECT_KEY, "V", "R"},
    [VERB_FANAND] = {"fanand", SUBJECT_KEY, "V", "R"},
    [VERB_FAXOR] = {"faxor", SUBJECT_KEY, "V", "R"},
    [VERB_CAADD] = {"caadd", SUBJECT_KEY, "VcE", "yR"},
    [VERB_CASUB] = {"casub", SUBJECT_KEY, "VcE", "yR"},
    [VERB_NEXT] = {"next", SUBJECT_SEQUENCE, "V", "R"},
    [VERB_ADVANCE] = {"advance", SUBJECT_SEQUENCE, "V", "k"},
    [VERB_LOCK] = {"lock", SUBJECT_LOCK, "m", "Ru"},
    [VERB_CRASH] = {"crash", SUBJECT_SWITCH, "", "k"},
};

static void *present(void *memory)
{
    if (!memory)
        abort();
    return memory;
}

void *history_allocate(size_t count, size_t size)
{
    return present(calloc(count ? count : 1, size));
}

struct history *history_new(void)
{
    return history_allocate(1, sizeof(struct history));
}

void history_free(struct history *history)
{
    for (size_t i = 0; i < history->all.count; i++) {
        free(history->all.at[i].line);
        free(history->all.at[i].name);
    }
    free(history->all.at);
    free(history->fault);
    free(history);
}

bool history_fault(struct history *history, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (!history->fault && vasprintf(&history->fault, format, arguments) < 0)
        abort();
    va_end(arguments);
    return false;
}

static bool parse_integer(const char *word, uint64_t *bits)
{
    char *end;

    if (!isdigit((unsigned char)word[*word == '-']))
        return false;
    errno = 0;
    *bits = *word == '-' ? (uint64_t)strtoll(word, &end, 10) : strtoull(word, &end, 10);
    return !errno && !*end;
}

static bool parse_value(const char *word, bool integer_only, struct value *value)
{
    if (parse_integer(word, &value->bits))
        value->kind = VALUE_INTEGER;
    else if (strcmp(word, "nil") == 0)
        *value = (struct value){VALUE_NIL, 0};
    else
        *value = (struct value){VALUE_WORD, XXH3_64bits(word, strlen(word))};
    return !integer_only || value->kind == VALUE_INTEGER;
}

static bool parse_choice(const char *word, const char *yes, const char *no, bool *choice)
{
    *choice = strcmp(word, yes) == 0;
    return *choice || strcmp(word, no) == 0;
}

static bool parse_comparison(const char *word, enum comparison *comparison)
{
    static const char *const names[] = {[COMPARE_EQ] = "eq", [COMPARE_GE] = "ge", [COMPARE_LE] = "le"};

    for (*comparison = COMPARE_EQ; *comparison <= COMPARE_LE; ++*comparison) {
        if (strcmp(word, names[*comparison]) == 0)
            return true;
    }
    return false;
}

/* A capital asks for an integer. */
static bool parse_word(char letter, const char *word, struct operation *operation)
{
    bool integer_only = isupper((unsigned char)letter);

    switch (tolower((unsigned char)letter)) {
    case 'v':
        return parse_value(word, integer_only, &operation->operand);
    case 'e':
        return parse_value(word, integer_only, &operation->expected);
    case 'r':
        return parse_value(word, integer_only, &operation->result);
    case 'c':
        return parse_comparison(word, &operation->comparison);
    case 'm':
        return parse_choice(word, "exclusive", "shared", &operation->exclusive);
    case 'y':
        return parse_choice(word, "yes", "no", &operation->yes);
    case 'u':
        return parse_integer(word, &operation->until);
    default:
        return strcmp(word, "ok") == 0;
    }
}

/* "" at the end of the line. */
static const char *take(char **rest)
{
    const char *word = strtok_r(*rest, " \t", rest);

    return word ? word : "";
}

static bool parse_words(const char *letters, char **rest, struct operation *operation)
{
    for (; *letters; letters++) {
        const char *word = take(rest);

        if (!*word || !parse_word(*letters, word, operation))
            return false;
    }
    return true;
}

static bool parse_verb(const char *word, enum verb *verb)
{
    for (*verb = VERB_READ; *verb <= VERB_CRASH; ++*verb) {
        if (strcmp(word, forms[*verb].name) == 0)
            return true;
    }
    return false;
}

static bool parse(char *rest, struct operation *operation)
{
    const char *start = take(&rest), *end = take(&rest);

    take(&rest); /* the client is named for the reader */
    operation->end = NEVER;
    if (!parse_integer(start, &operation->start) || !parse_verb(take(&rest), &operation->verb) ||
        (strcmp(end, "-") != 0 && !parse_integer(end, &operation->end)) || operation->end < operation->start)
        return false;

    const struct form *form = &forms[operation->verb];
    operation->name = present(strdup(take(&rest)));
    if (!parse_words(form->arguments, &rest, operation) || strcmp(take(&rest), "=") != 0)
        return false;
    operation->unknown = strcmp(rest, "?") == 0;
    operation->wrong_type =
        strcmp(rest, "type") == 0 && operation->verb >= VERB_FAA && operation->verb <= VERB_CASUB;
    if (operation->unknown)
        return true;
    return operation->end != NEVER &&
           (operation->wrong_type || (parse_words(form->results, &rest, operation) && !*take(&rest)));
}

void history_add(struct history *history, const char *format, ...)
{
    struct operation operation = {0};
    va_list arguments;

    va_start(arguments, format);
    if (vasprintf(&operation.line, format, arguments) < 0)
        abort();
    va_end(arguments);
    operation.line[strcspn(operation.line, "\r\n")] = '\0';

    char *words = present(strdup(operation.line));
    bool wanted = *words && *words != '#';
    if (wanted && !parse(words, &operation))
        wanted = history_fault(history, "malformed: %s", operation.line);
    free(words);
    if (!wanted) {
        free(operation.line);
        free(operation.name);
        return;
    }
    if (history->all.count == history->room) {
        history->room = 2 * history->room + 64;
        history->all.at = present(reallocarray(history->all.at, history->room, sizeof(operation)));
    }
    history->all.at[history->all.count++] = operation;
}

static int order_names(const struct operation *a, const struct operation *b)
{
    enum subject subject = forms[a->verb].subject;

    if (subject != forms[b->verb].subject)
        return ORDER(subject, forms[b->verb].subject);
    return subject == SUBJECT_SWITCH ? 0 : strcmp(a->name, b->name);
}

static int order_lines(const void *left, const void *right)
{
    const struct operation *a = left, *b = right;
    int order = order_names(a, b);

    return order ? order : ORDER(a->start, b->start);
}

static int order_results(const void *left, const void *right)
{
    const struct operation *a = left, *b = right;

    return ORDER(a->result.bits, b->result.bits);
}

struct operations by_result(struct operations all, enum verb verb)
{
    struct operations front = {all.at, 0};

    for (size_t i = 0; i < all.count; i++) {
        struct operation operation = all.at[i];

        if (operation.verb == verb && !operation.unknown) {
            all.at[i] = all.at[front.count];
            all.at[front.count++] = operation;
        }
    }
    qsort(front.at, front.count, sizeof(*front.at), order_results);
    return front;
}

const char *history_check(struct history *history)
{
    struct operations all = history->all, crashes = {0};

    if (all.count)
        qsort(all.at, all.count, sizeof(*all.at), order_lines);
    for (size_t done = 0; done < all.count && !history->fault;) {
        struct operations part = {all.at + done, 0};

        for (; done < all.count && order_names(part.at, all.at + done) == 0; done++)
            part.count++;
        switch (forms[part.at->verb].subject) {
        case SUBJECT_SWITCH:
            crashes = part;
            break;
        case SUBJECT_KEY:
            check_key(history, part);
            break;
        case SUBJECT_SEQUENCE:
            check_sequence(history, part, crashes);
            break;
        case SUBJECT_LOCK:
            check_lock(history, part);
            break;
        }
    }
    return history->fault;
}

size_t history_length(const struct history *history)
{
    return history->all.count;
}

void history_print(const struct history *history, FILE *out)
{
    for (size_t i = 0; i < history->all.count; i++)
        fprintf(out, "%s\n", history->all.at[i].line);
}
