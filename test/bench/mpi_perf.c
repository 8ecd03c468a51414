/* mpi-perf: the loop, options and output of `trib perf`, on the host's MPI library. */
#include "client/cli/message.h"
#include "client/cli/options.h"
#include "client/cli/sweep.h"

#include <limits.h>
#include <mpi.h>

/* MPI's default handler ends the job on any error, so the calls have no failure to pass on. */
static bool allreduce(void *context, const void *input, void *output, size_t count, trib_type type,
                      trib_op op)
{
    const MPI_Datatype types[] = {
        [TRIB_I32] = MPI_INT32_T, [TRIB_I64] = MPI_INT64_T, [TRIB_F32] = MPI_FLOAT, [TRIB_F64] = MPI_DOUBLE};
    const MPI_Op ops[] = {[TRIB_SUM] = MPI_SUM, [TRIB_MIN] = MPI_MIN, [TRIB_MAX] = MPI_MAX};

    (void)context;
    if (count > INT_MAX) {
        message(EXIT_FAILED, "MPI_Allreduce takes %d elements at most; try a smaller size", INT_MAX);
        return false;
    }
    return MPI_Allreduce(input == output ? MPI_IN_PLACE : input, output, (int)count, types[type], ops[op],
                         MPI_COMM_WORLD) == MPI_SUCCESS;
}

static bool barrier(void *context)
{
    (void)context;
    return MPI_Barrier(MPI_COMM_WORLD) == MPI_SUCCESS;
}

static int run(const struct options *options)
{
    struct measure_peer peer = {.allreduce = allreduce, .barrier = barrier};

    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &peer.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &peer.size);

    int status = sweep_run(&peer, &options->plan);
    if (status != EXIT_DONE) {
        fflush(stdout);
        MPI_Abort(MPI_COMM_WORLD, status);
    }
    MPI_Finalize();
    return status;
}

int main(int argc, char **argv)
{
    static const struct verb verb = {
        .name = "",
        .operand = "allreduce|barrier",
        .summary = "Measure an MPI collective exactly as \"trib perf\" measures Tributary's",
        .sets = OPTIONS_ELEMENT | OPTIONS_PERF,
        .default_type = TRIB_F32,
        .run = run,
    };

    return message_finish(options_run(&verb, argv + (argc > 0)));
}
