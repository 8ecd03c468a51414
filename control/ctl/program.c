/* tribctl's side of `program load` and `program show`. */
#include "control/ctl/ctl.h"
#include "control/ctl/display.h"

#include <errno.h>
#include <string.h>

/* The switch has another working directory. */
int ctl_program_load(const struct invocation *invocation)
{
    const char *file = argument_text(invocation->arguments, "file");

    if (strchr(file, '/') && *file != '/') {
        char *folder = realpath(".", NULL), *path;
        bool good = folder && asprintf(&path, "%s/%s", folder, file) >= 0;

        if (good) {
            json_object_set_new(invocation->arguments, "file", json_string_nocheck(path));
            free(path);
        } else {
            complain("%s: cannot tell its folder: %s; give an absolute path", file, strerror(errno));
        }
        free(folder);
        if (!good)
            return EXIT_FAILURE;
    }
    return ctl_forward(invocation);
}

/* A table would be too wide. */
int ctl_program_show(const struct invocation *invocation)
{
    json_t *rows = ctl_answer(invocation);

    if (invocation->json || !json_array_size(rows))
        return ctl_print(invocation, rows);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        if (i)
            putchar('\n');
        display_record(stdout, json_array_get(rows, i));
    }
    json_decref(rows);
    return EXIT_SUCCESS;
}
