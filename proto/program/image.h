/* A program's code in this process, and what it declares, checked and brought to this build's layout. The
 * switch and libtrib both load programs through it. Any thread; an image does not change once it is open. */
#ifndef PROTO_PROGRAM_IMAGE_H
#define PROTO_PROGRAM_IMAGE_H

#include "client/include/trib/program.h"
#include "proto/failure.h"

enum {
    PROGRAM_NAME_SIZE = TRIB_PROGRAM_NAME_MAX + 1,
    PROGRAM_PATH_SIZE = 4096,
    PROGRAM_ELEMENT_MAX = 1024, /* bytes in an operator's input, partial or output */
};

/* What the switch counts for every program. X(identifier, name, meaning) */
#define PROGRAM_TALLIES(X)                                                            \
    X(CALLS, "calls", "Requests that it answered")                                    \
    X(PASSED, "passed", "Matched datagrams that went on unchanged")                   \
    X(DROPPED, "dropped", "Matched datagrams that it discarded")                      \
    X(ABSORBED, "absorbed", "Matched datagrams whose contents it took over")          \
    X(ANSWERED, "answered", "Matched datagrams that it answered in a server's place") \
    X(EMITTED, "emitted", "Datagrams that it sent to a server")                       \
    X(UNSENT, "unsent", "Times that it could not emit or reply")

struct program_image {
    struct trib_program declared; /* its lists point at those below */
    struct trib_operator operators[TRIB_PROGRAM_OPERATORS_MAX + 1];
    struct trib_setting settings[TRIB_PROGRAM_SETTINGS_MAX + 1];
    struct trib_counter counters[TRIB_PROGRAM_COUNTERS_MAX + 1];
    unsigned operator_count, setting_count, counter_count;

    char path[PROGRAM_PATH_SIZE];
    uint64_t digest; /* of the file's bytes */
    void *handle;
    int copy; /* the descriptor that it was loaded from */
};

/* `file` is a path if it holds a slash. Otherwise it is NAME or NAME.so, which is sought in the folders of
 * TRIB_PROGRAM_PATH and then among the installed programs. Each call loads a private copy of what the file
 * holds now. With `guarded`, it refuses a file that any user may write to.
 * NULL on failure; `why` names the file. */
struct program_image *program_image_open(const char *file, bool guarded, struct failure *why);

/* The same for a program that is linked in, as in tests. */
struct program_image *program_image_of(const struct trib_program *declared, struct failure *why);

/* Takes NULL too. */
void program_image_close(struct program_image *image);

/* NULL if it has none of that name. */
const struct trib_operator *program_image_operator(const struct program_image *image, const char *name);

/* Lower-case letters, digits and _, a letter first, and no longer than TRIB_PROGRAM_NAME_MAX. */
bool program_name_is_valid(const char *name);
#define PROGRAM_NAME_RULE "up to 31 lower-case letters, digits and _, starting with a letter"

#endif
