/* What tribd's and tribctl's command lines have in common. Main thread only. */
#ifndef CONTROL_COMMON_OPTIONS_H
#define CONTROL_COMMON_OPTIONS_H

#include <getopt.h>

enum {
    EXIT_USAGE = 2
};

/* Explains the '?' or ':' that getopt_long() has just returned. Its option string must start with ':'. */
void options_complain(int result, char **argv, const struct option *options);

#endif
