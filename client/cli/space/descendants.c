#include "client/cli/space/descendants.h"

#include "client/common/process.h"

#include <dirent.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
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

static bool is_descendant(pid_t process)
{
    pid_t self = getpid();

    for (int generation = 0; process > 1 && generation < MAX_GENERATIONS; generation++) {
        process = process_parent(process);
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
