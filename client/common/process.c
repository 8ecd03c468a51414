#include "client/common/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *process_variable(const char *variable)
{
    const char *value = secure_getenv(variable);

    return value && *value ? value : NULL;
}

pid_t process_parent(pid_t process)
{
    char text[256];

    snprintf(text, sizeof(text), "/proc/%d/stat", process);

    FILE *file = fopen(text, "re");
    if (!file)
        return 0;
    text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
    fclose(file);

    /* "PID (NAME) STATE PARENT ...", where NAME may hold anything. */
    const char *name_end = strrchr(text, ')');
    return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}
