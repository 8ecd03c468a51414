/* trib-sim: runs the shipping client, control and engine code on a simulated network. */
#include "test/sim/scenario.h"
#include "test/sim/secrecy.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct scenario {
    const char *name, *purpose;
    void (*run)(struct world *world);
};

static const struct scenario scenarios[] = {
#define X(name, purpose) {#name, purpose, scenario_##name},
    SCENARIOS(X)
#undef X
        {0},
};

static char crash_note[128];
static size_t crash_note_length;

static void name_the_seed(int signal_number)
{
    ssize_t written = write(STDERR_FILENO, crash_note, crash_note_length);

    _Exit(written > 0 ? 128 + signal_number : 1);
}

static int usage(void)
{
    fprintf(stderr, "usage: trib-sim SCENARIO [--seed FIRST] [--seeds COUNT] [--verbose] [--encrypted]\n"
                    "       trib-sim --scale\n\n");
    for (const struct scenario *scenario = scenarios; scenario->name; scenario++)
        fprintf(stderr, "  %-10s %s\n", scenario->name, scenario->purpose);
    return 2;
}

static bool read_number(const char *text, uint64_t *value)
{
    char *end = NULL;

    if (text)
        *value = strtoull(text, &end, 10);
    return text && end != text && !*end;
}

static void run_seed(const struct scenario *scenario, uint64_t seed, bool verbose, bool encrypted)
{
    struct world world;

    crash_note_length =
        snprintf(crash_note, sizeof crash_note,
                 "FAILED by a signal\nto see it again: trib-sim %s --seed %" PRIu64 " --verbose%s\n",
                 scenario->name, seed, encrypted ? " --encrypted" : "");
    world_init(&world, scenario->name, seed);
    world.verbose = verbose;
    if (encrypted)
        secrecy_begin(&world);
    scenario->run(&world);
    if (encrypted)
        secrecy_end(&world);
    world_destroy(&world);
}

int main(int argc, char **argv)
{
    const struct scenario *scenario = scenarios;
    uint64_t first = 1, count = 1;
    bool verbose = false, encrypted = false;

    if (argc == 2 && strcmp(argv[1], "--scale") == 0) {
        scale_table();
        return 0;
    }
    while (argc > 1 && scenario->name && strcmp(scenario->name, argv[1]) != 0)
        scenario++;
    if (argc < 2 || !scenario->name)
        return usage();
    for (int i = 2; i < argc; i++) {
        uint64_t *number = !strcmp(argv[i], "--seed") ? &first : !strcmp(argv[i], "--seeds") ? &count : NULL;

        if (strcmp(argv[i], "--verbose") == 0)
            verbose = true;
        else if (strcmp(argv[i], "--encrypted") == 0)
            encrypted = true;
        else if (!number || !read_number(argv[++i], number))
            return usage();
    }
    signal(SIGABRT, name_the_seed);
    signal(SIGTERM, name_the_seed);
#ifndef __SANITIZE_ADDRESS__
    signal(SIGSEGV, name_the_seed);
#endif
    for (uint64_t seed = first; seed < first + count; seed++)
        run_seed(scenario, seed, verbose, encrypted);
    printf("%s: %" PRIu64 " seeds from %" PRIu64 " passed\n", scenario->name, count, first);
    return 0;
}
