#include "client/mpi/entry/flavour.h"

#include "client/mpi/world.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

/* Every MPI has it, and no tool that wraps one does. */
#define WITNESS "PMPI_Get_library_version"

/* The MPI that a loaded object is or depends on; NULL if there is none. */
static void *mpi_of(const char *object)
{
    void *handle = dlopen(object, RTLD_LAZY | RTLD_NOLOAD);
    void *witness = handle ? dlsym(handle, WITNESS) : NULL;

    if (handle)
        dlclose(handle);
    return witness;
}

static const char *file_of(const void *address)
{
    Dl_info info;

    return dladdr(address, &info) ? info.dli_fname : "";
}

__attribute__((constructor)) void flavour_check(void)
{
    void *ours = mpi_of(file_of(&world));

    for (const struct link_map *object = _r_debug.r_map; ours && object; object = object->l_next) {
        void *theirs = *object->l_name ? mpi_of(object->l_name) : NULL;

        if (theirs && theirs != ours) {
            world_say(
                "%s was built for %s, but this program uses %s. Build the library with the program's mpicc: "
                "meson setup -Dmpicc=PATH",
                file_of(&world), file_of(ours), file_of(theirs));
            _Exit(EXIT_FAILURE);
        }
    }
    dlerror();
}
