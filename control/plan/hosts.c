#include "control/plan/hosts.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define SPACES " \t\r"

enum {
    NAME_BYTES_MAX = 253,
    NUMBER_DIGITS_MAX = 9,
};

/* A name goes into files that launchers parse and pass to ssh, so it may hold nothing that they act on. */
static bool is_host_name(const char *name)
{
    for (const char *c = name; *c; c++) {
        if (!isalnum((unsigned char)*c) && (c == name || !strchr("._-", *c)))
            return false;
    }
    return *name && strlen(name) <= NAME_BYTES_MAX;
}

int hosts_add(struct hosts *hosts, const char *name, int slots, const char *where)
{
    if (!is_host_name(name)) {
        complain("%s: \"%.80s\" is no host name or IPv4 address; those have only letters, digits and . - _",
                 where, name);
        return -1;
    }

    int host = names_add(&hosts->names, name);
    if (host >= PLAN_HOSTS_MAX) {
        complain("%s: more than %d hosts, the limit", where, PLAN_HOSTS_MAX);
        return -1;
    }
    if (hosts->slots[host] + slots > PLAN_RANKS_MAX) {
        complain("%s: %s has more than %d slots, the limit", where, name, PLAN_RANKS_MAX);
        return -1;
    }
    hosts->slots[host] += slots;
    for (int64_t slot = hosts->total; slot < hosts->total + slots && slot < PLAN_RANKS_MAX; slot++)
        hosts->order[slot] = host;
    hosts->total += slots;
    return host;
}

/* -1 if there is none at `text`. */
static int take_number(const char **text)
{
    size_t digits = strspn(*text, DIGITS);
    int number = digits && digits <= NUMBER_DIGITS_MAX ? (int)strtol(*text, NULL, 10) : -1;

    *text += digits;
    return number;
}

static bool take_slots(const char *text, int *slots, const char *where)
{
    const char *rest = text;

    *slots = take_number(&rest);
    return (*slots >= 1 && *slots <= PLAN_RANKS_MAX && !*rest) ||
           complain("%s: \"%.40s\" is not a number of slots from 1 to %d", where, text, PLAN_RANKS_MAX);
}

/* Numbers keep the width of a range's first. */
static bool expand(struct hosts *hosts, const char *pattern, int slots, const char *where)
{
    const char *open = strchr(pattern, '['), *close = open ? strchr(open, ']') : NULL;

    if (!close || strlen(pattern) - (size_t)(close - open) > NAME_BYTES_MAX)
        return hosts_add(hosts, pattern, slots, where) >= 0;
    for (const char *text = open; text < close;) {
        int width = (int)strspn(++text, DIGITS), first = take_number(&text), last = first;

        if (*text == '-') {
            text++;
            last = take_number(&text);
        }
        if (first < 0 || last < first || (*text != ',' && text != close))
            return complain("%s: \"%.80s\" has no range such as [01-16,20]", where, pattern);
        for (int number = first; number <= last; number++) {
            struct phrase name =
                phrase_of("%.*s%0*d%s", (int)(open - pattern), pattern, width, number, close + 1);

            if (!expand(hosts, name.text, slots, where))
                return false;
        }
    }
    return true;
}

static bool add_item(struct hosts *hosts, char *item, int slots, const char *where)
{
    char *colon = strchr(item, ':');

    if (colon)
        *colon = '\0';
    return (!colon || take_slots(colon + 1, &slots, where)) && expand(hosts, item, slots, where);
}

static bool add_list(struct hosts *hosts, char *list, int slots, const char *where)
{
    bool within = false;

    for (char *item = list, *c = list;; c++) {
        bool last = !*c;

        within = *c == '[' || (within && *c != ']');
        if (!last && (within || (*c != ',' && !isspace((unsigned char)*c))))
            continue;
        *c = '\0';
        if (*item && !add_item(hosts, item, slots, where))
            return false;
        if (last)
            return true;
        item = c + 1;
    }
}

bool hosts_parse(struct hosts *hosts, const char *list, int slots)
{
    char *copy = plan_copy(list);
    bool good = add_list(hosts, copy, slots, "--hosts");

    free(copy);
    return good && (hosts->total || complain("--hosts names no host"));
}

static bool add_line(struct hosts *hosts, char *line, int slots, const char *where)
{
    char *rest, *list = strtok_r(strsep(&line, "#"), SPACES, &rest);

    for (char *word; list && (word = strtok_r(NULL, SPACES, &rest));) {
        if (strncmp(word, "slots=", strlen("slots=")) == 0) {
            if (!take_slots(word + strlen("slots="), &slots, where))
                return false;
        } else if (strncmp(word, "max_slots=", strlen("max_slots=")) != 0 &&
                   strncmp(word, "max-slots=", strlen("max-slots=")) != 0) {
            return complain("%s: unexpected \"%.40s\"; a line is HOST, HOST:N or HOST slots=N", where, word);
        }
    }
    return !list || add_list(hosts, list, slots, where);
}

bool hosts_read(struct hosts *hosts, const char *path, int slots)
{
    char *text = plan_read(path), *rest = text;
    bool good = text;

    for (size_t line = 1; good && rest; line++)
        good = add_line(hosts, strsep(&rest, "\n"), slots, phrase_of("%s:%zu", path, line).text);
    free(text);
    return good && (hosts->total || complain("%s names no host", path));
}
