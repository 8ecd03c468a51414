#include "control/plan/base.h"

#include "proto/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static void *needed(void *memory)
{
    if (!memory) {
        complain("this machine has too little memory for the plan");
        exit(EXIT_FAILURE);
    }
    return memory;
}

void *plan_allocate(size_t count, size_t size)
{
    return needed(calloc(count ? count : 1, size));
}

void *plan_resize(void *array, size_t count, size_t size)
{
    return needed(reallocarray(array, count ? count : 1, size));
}

char *plan_copy(const char *text)
{
    return needed(strdup(text));
}

static char *decode(const char *path, char *bytes, size_t length)
{
    char *text = plan_allocate(TEXT_ROOM(length), 1);

    if (!text_from_file(text, bytes, length)) {
        bool workbook =
            length > 4 && (memcmp(bytes, "PK\3\4", 4) == 0 || memcmp(bytes, "\xd0\xcf\x11\xe0", 4) == 0);

        complain("%s is %s", path,
                 workbook ? "a spreadsheet's own format; save it as CSV" : "not text in UTF-8 or UTF-16");
        free(text);
        return NULL;
    }
    size_t marks = 0;
    while (strncmp(text + marks, TEXT_BYTE_ORDER_MARK, strlen(TEXT_BYTE_ORDER_MARK)) == 0)
        marks += strlen(TEXT_BYTE_ORDER_MARK);
    return memmove(text, text + marks, strlen(text) - marks + 1);
}

char *plan_read(const char *path)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    char *bytes = NULL, *text = NULL;
    size_t length = 0, room = 0;

    while (file && length == room && length <= PLAN_FILE_BYTES_MAX) {
        room = room < PLAN_FILE_BYTES_MAX ? (room ? 2 * room : 65536) : room + 1;
        bytes = plan_resize(bytes, room, 1);
        length += fread(bytes + length, 1, room - length, file);
    }
    if (!file || ferror(file))
        complain("cannot read %s: %s", path, strerror(errno));
    else if (length > PLAN_FILE_BYTES_MAX)
        complain("%s is larger than %s, the limit", path, text_size(PLAN_FILE_BYTES_MAX).text);
    else
        text = decode(path, bytes, length);
    if (file && file != stdin)
        fclose(file);
    free(bytes);
    return text;
}

static char *key_of(const char *name)
{
    char *key = plan_copy(name);

    for (char *c = key; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return key;
}

int names_find(const struct names *names, const char *name)
{
    char *key = key_of(name);
    const json_t *number = json_object_get(names->numbers, key);

    free(key);
    return number ? (int)json_integer_value(number) : -1;
}

int names_add(struct names *names, const char *name)
{
    int number = names_find(names, name);

    if (number >= 0)
        return number;

    char *key = key_of(name);
    if (!names->numbers)
        names->numbers = json_object();
    if (json_object_set_new_nocheck(names->numbers, key, json_integer(names->count)) != 0)
        needed(NULL);
    free(key);
    names->names = plan_resize(names->names, (size_t)names->count + 1, sizeof *names->names);
    names->names[names->count] = plan_copy(name);
    return names->count++;
}

void names_free(struct names *names)
{
    for (int i = 0; i < names->count; i++)
        free(names->names[i]);
    free(names->names);
    json_decref(names->numbers);
    *names = (struct names){0};
}
