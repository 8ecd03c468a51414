#include "client/cli/space/descendants.h"

#include <dirent.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    LOOK_AGAIN_US = 2000,
    MAX_GENERATIONS = 256, /* bounds a walk that a reused process id has turned into a circle */
};

int64_t boot_time_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* 0 if it has none, or is gone. */
static pid_t parent_of(pid_t process)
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

static bool is_descendant(pid_t process)
{
    pid_t self = getpid();

    for (int generation = 0; process > 1 && generation < MAX_GENERATIONS; generation++) {
        process = parent_of(process);
        if (process == self)
            return true;
    }
    return false;
}

static void signal_descendants(int number)
{
    DIR *processes = opendir("/proc");

    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t process = (pid_t)strtol(entry->d_name, NULL, 10);

        /* A stopped process could not act on SIGTERM. */
        if (is_descendant(process) && kill(process, number) == 0)
            kill(process, SIGCONT);
    }
    if (processes)
        closedir(processes);
}

static bool any_left(void)
{
    pid_t ended;

    while ((ended = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;
    return ended == 0;
}

void descendants_stop(int64_t deadline_ms)
{
    if (any_left() && boot_time_ms() < deadline_ms)
        signal_descendants(SIGTERM);
    while (any_left()) {
        if (boot_time_ms() >= deadline_ms)
            signal_descendants(SIGKILL);
        usleep(LOOK_AGAIN_US);
    }
}
