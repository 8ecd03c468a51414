#include "control/config/sysfs.h"

#include <ctype.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Leaves the line in `line`, and returns where its value starts. */
static const char *find_line(char line[PATH_MAX], const char *folder, const char *name, const char *key)
{
    bool found = false;

    snprintf(line, PATH_MAX, "%s/%s", folder, name);
    FILE *file = fopen(line, "re");
    if (!file)
        return "";
    while (!found && fgets(line, PATH_MAX, file))
        found = strncmp(line, key, strlen(key)) == 0;
    fclose(file);
    line[strcspn(line, "\n")] = 0;
    return found ? line + strlen(key) : "";
}

struct phrase sysfs_field(const char *folder, const char *name, const char *key)
{
    char line[PATH_MAX];

    return phrase_of("%s", find_line(line, folder, name, key));
}

uint64_t sysfs_number(const char *folder, const char *name, const char *key, uint64_t otherwise)
{
    struct phrase field = sysfs_field(folder, name, key);
    char *end;
    uint64_t number = strtoull(field.text, &end, 10);

    return end == field.text ? otherwise : number;
}

cpu_set_t sysfs_cpus(const char *folder, const char *name)
{
    char line[PATH_MAX], *end;
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    for (const char *at = find_line(line, folder, name, ""); isdigit((unsigned char)*at);
         at = end + (*end == ',')) {
        unsigned long cpu = strtoul(at, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : cpu;

        for (; cpu <= last && cpu < CPU_SETSIZE; cpu++)
            CPU_SET(cpu, &cpus);
    }
    return cpus;
}

struct phrase sysfs_link(const char *folder, const char *name)
{
    char target[PATH_MAX] = "";
    bool found = readlink(phrase_of("%s/%s", folder, name).text, target, sizeof target - 1) > 0;

    return phrase_of("%s", found ? basename(target) : "");
}

uint64_t sysfs_hugepage_bytes(const char *folder)
{
    uint64_t bytes = 0;
    glob_t sizes;

    if (glob(phrase_of("%s/hugepages/hugepages-*kB", folder).text, 0, NULL, &sizes) != 0)
        return 0;
    for (size_t i = 0; i < sizes.gl_pathc; i++) {
        const char *size = sizes.gl_pathv[i];
        uint64_t pages = sysfs_number(size, "free_hugepages", "", 0);
        uint64_t promised = sysfs_number(size, "resv_hugepages", "", 0);

        if (pages > promised)
            bytes += (pages - promised) * strtoull(strrchr(size, '-') + 1, NULL, 10) * 1024;
    }
    globfree(&sizes);
    return bytes;
}
