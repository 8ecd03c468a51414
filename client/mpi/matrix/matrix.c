#include "client/mpi/matrix/matrix.h"

#include "client/common/process.h"
#include "client/mpi/matrix/traffic.h"
#include "client/mpi/world.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define VARIABLE "TRIB_MPI_MATRIX"

/* Two of MPI_UINT64_T. */
struct cell {
    uint64_t destination, bytes;
};

typedef char HostName[MPI_MAX_PROCESSOR_NAME];

static int writer; /* the lowest rank that has the variable */
static FILE *file;
static char path[WHY_BYTES]; /* for messages */

/* Now, so that a bad path does not cost a whole run. What the file holds stays until there is a new matrix.
 */
static bool open_file(const char *name)
{
    int fd = open(name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);

    snprintf(path, sizeof path, "%s", name);
    file = fd < 0 ? NULL : fdopen(fd, "a");
    if (!file)
        world_say("rank %d: " VARIABLE
                  ": cannot write \"%s\": %s; name a file in a folder of this rank's host",
                  world.rank, path, strerror(errno));
    return file;
}

bool matrix_start(void)
{
    const char *name = process_variable(VARIABLE);
    MPI_Comm parent;

    /* A spawned job inherits the variable, and would overwrite its parent's matrix. */
    PMPI_Comm_get_parent(&parent);
    writer = name && parent == MPI_COMM_NULL ? world.rank : world.size;
    PMPI_Allreduce(MPI_IN_PLACE, &writer, 1, MPI_INT, MPI_MIN, world.all);
    if (writer == world.size)
        return true;

    int opened = name && writer == world.rank && open_file(name);
    PMPI_Bcast(&opened, 1, MPI_INT, writer, world.all);
    if (opened)
        traffic_start();
    return opened;
}

/* No character that is left means anything to a CSV reader or starts a spreadsheet's formula. */
static void name_host(HostName name)
{
    int length;

    PMPI_Get_processor_name(name, &length);
    for (char *c = name; *c; c++) {
        if ((unsigned char)*c < ' ' || strchr("\",;=+@", *c) || (c == name && *c == '-'))
            *c = '_';
    }
}

/* A rank's own cell is always there, so that the file names every rank and its host. */
static int pack(const uint64_t *sent, struct cell *cells)
{
    int count = 0;

    for (int rank = 0; rank < world.size; rank++) {
        if (sent[rank] || rank == world.rank)
            cells[count++] = (struct cell){rank, sent[rank]};
    }
    return count;
}

static int receive(int source, struct cell *cells)
{
    MPI_Status status;
    int words;

    PMPI_Recv(cells, 2 * world.size, MPI_UINT64_T, source, 0, world.all, &status);
    PMPI_Get_count(&status, MPI_UINT64_T, &words);
    return words / 2;
}

/* One rank's row at a time, so that the writer never holds the whole matrix. */
static void write_rows(const uint64_t *sent, struct cell *cells, HostName *hosts)
{
    struct stat about;
    int cause = 0;

    if (fstat(fileno(file), &about) == 0 && S_ISREG(about.st_mode) && ftruncate(fileno(file), 0) != 0)
        cause = errno;
    fputs("source,destination,bytes,source_host,destination_host\n", file);
    for (int source = 0; source < world.size; source++) {
        int count = source == world.rank ? pack(sent, cells) : receive(source, cells);

        for (const struct cell *cell = cells; cell < cells + count && !cause; cell++) {
            if (fprintf(file, "%d,%" PRIu64 ",%" PRIu64 ",%s,%s\n", source, cell->destination, cell->bytes,
                        hosts[source], hosts[cell->destination]) < 0)
                cause = errno;
        }
    }
    if (fclose(file) != 0 && !cause)
        cause = errno;
    if (cause)
        world_say("rank %d: " VARIABLE ": \"%s\" is incomplete: %s", world.rank, path, strerror(cause));
}

void matrix_finish(void)
{
    if (!traffic_sent)
        return;

    uint64_t *sent = traffic_stop();
    struct cell *cells = world_allocate(world.size, sizeof *cells);
    HostName own = "", *hosts = world.rank == writer ? world_allocate(world.size, sizeof own) : NULL;

    name_host(own);
    PMPI_Gather(own, sizeof own, MPI_CHAR, hosts, sizeof own, MPI_CHAR, writer, world.all);
    if (hosts)
        write_rows(sent, cells, hosts);
    else
        PMPI_Ssend(cells, 2 * pack(sent, cells), MPI_UINT64_T, writer, 0, world.all);
    free(hosts);
    free(cells);
    free(sent);
}
