/* mpi-perf: the loop, options and output of `trib perf`, on the host's MPI library.
 *
 * `mpi-perf --serve FOLDER` makes one measurement for each line of options in FOLDER/RANK. Those are pipes,
 * so that jobs can take turns without starting again, and one that waits for its turn uses no CPU. */
#include "client/cli/message.h"
#include "client/cli/options.h"
#include "client/cli/perf/sweep.h"

#include <limits.h>
#include <mpi.h>
#include <string.h>

enum {
    MAX_WORDS = 32,
    TYPES = TRIB_U64 + 1, /* MPI has none of those that follow */
};

/* MPI_DATATYPE_NULL for what MPI does not have. */
static MPI_Datatype type_of(trib_type type, trib_op op)
{
    const MPI_Datatype values[TYPES] = {
        [TRIB_I8] = MPI_INT8_T,    [TRIB_I16] = MPI_INT16_T,  [TRIB_I32] = MPI_INT32_T,
        [TRIB_I64] = MPI_INT64_T,  [TRIB_U8] = MPI_UINT8_T,   [TRIB_U16] = MPI_UINT16_T,
        [TRIB_U32] = MPI_UINT32_T, [TRIB_U64] = MPI_UINT64_T, [TRIB_F32] = MPI_FLOAT,
        [TRIB_F64] = MPI_DOUBLE};
    const MPI_Datatype pairs[TYPES] = {[TRIB_I16] = MPI_SHORT_INT,
                                       [TRIB_I32] = MPI_2INT,
                                       [TRIB_I64] = MPI_LONG_INT,
                                       [TRIB_F32] = MPI_FLOAT_INT,
                                       [TRIB_F64] = MPI_DOUBLE_INT};
    const MPI_Datatype *table = op == TRIB_MINLOC || op == TRIB_MAXLOC ? pairs : values;

    return (int)type < TYPES && op != TRIB_AVG && table[type] ? table[type] : MPI_DATATYPE_NULL;
}

static MPI_Op op_of(trib_op op)
{
    static const MPI_Op ops[TRIB_AVG] = {
        [TRIB_SUM] = MPI_SUM,   [TRIB_MIN] = MPI_MIN,       [TRIB_MAX] = MPI_MAX,
        [TRIB_PROD] = MPI_PROD, [TRIB_MINLOC] = MPI_MINLOC, [TRIB_MAXLOC] = MPI_MAXLOC,
        [TRIB_LAND] = MPI_LAND, [TRIB_LOR] = MPI_LOR,       [TRIB_LXOR] = MPI_LXOR,
        [TRIB_BAND] = MPI_BAND, [TRIB_BOR] = MPI_BOR,       [TRIB_BXOR] = MPI_BXOR};

    return op >= TRIB_SUM && op < TRIB_AVG ? ops[op] : MPI_OP_NULL;
}

struct context {
    const struct measure_plan *plan;
    int ranks;
    int *counts, *offsets; /* for the forms with a size for each rank */
};

static int dispatch(const struct measure_call *call, const int *counts, const int *offsets)
{
    MPI_Op op = op_of(call->op);
    MPI_Datatype type = type_of(call->type, call->op);
    MPI_Comm world = MPI_COMM_WORLD;
    const void *input = call->in_place ? MPI_IN_PLACE : call->input;
    int count = (int)call->count;

    switch (call->collective) {
    case COLLECTIVE_ALLREDUCE:
        return MPI_Allreduce(input, call->output, count, type, op, world);
    case COLLECTIVE_REDUCE:
        return MPI_Reduce(input, call->output, count, type, op, call->root, world);
    case COLLECTIVE_REDUCE_SCATTER:
        return MPI_Reduce_scatter_block(input, call->output, count, type, op, world);
    case COLLECTIVE_BROADCAST:
        return MPI_Bcast(call->output, count, type, call->root, world);
    case COLLECTIVE_GATHER:
        return MPI_Gather(input, count, type, call->output, count, type, call->root, world);
    case COLLECTIVE_SCATTER:
        return MPI_Scatter(call->input, count, type, call->in_place ? MPI_IN_PLACE : call->output, count,
                           type, call->root, world);
    case COLLECTIVE_ALLGATHER:
        return MPI_Allgather(input, count, type, call->output, count, type, world);
    case COLLECTIVE_ALLTOALL:
        return MPI_Alltoall(input, count, type, call->output, count, type, world);
    case COLLECTIVE_REDUCE_SCATTERV:
        return MPI_Reduce_scatter(input, call->output, counts, type, op, world);
    case COLLECTIVE_GATHERV:
        return MPI_Gatherv(input, count, type, call->output, counts, offsets, type, call->root, world);
    case COLLECTIVE_SCATTERV:
        return MPI_Scatterv(call->input, counts, offsets, type, call->in_place ? MPI_IN_PLACE : call->output,
                            count, type, call->root, world);
    case COLLECTIVE_ALLGATHERV:
        return MPI_Allgatherv(input, count, type, call->output, counts, offsets, type, world);
    case COLLECTIVE_ALLTOALLV:
        return MPI_Alltoallv(input, counts, offsets, type, call->output, counts, offsets, type, world);
    default:
        return MPI_Barrier(world);
    }
}

/* MPI's default handler ends the job on any error, so the calls have no failure to pass on. */
static bool run_call(void *context, const struct measure_call *call)
{
    const struct context *own = context;
    int listed = collective_traits(call->collective) & TRAIT_VARIES ? own->ranks : 0;

    /* What the loop does between calls stays on the host's MPI, so that a preloaded library changes only what
     * is timed. */
    if (call->collective == COLLECTIVE_BARRIER && own->plan->collective != COLLECTIVE_BARRIER)
        return PMPI_Barrier(MPI_COMM_WORLD) == MPI_SUCCESS;
    if (call->collective == COLLECTIVE_ALLREDUCE && call->type != own->plan->type)
        return PMPI_Allreduce(MPI_IN_PLACE, call->output, (int)call->count, type_of(call->type, call->op),
                              op_of(call->op), MPI_COMM_WORLD) == MPI_SUCCESS;
    if (call->count > (size_t)INT_MAX / (listed ? listed : 1)) {
        message(EXIT_FAILED, "MPI takes %d elements at most; try a smaller size", INT_MAX);
        return false;
    }
    for (int rank = 0; rank < listed; rank++) {
        own->counts[rank] = (int)call->count;
        own->offsets[rank] = rank * (int)call->count;
    }
    return dispatch(call, own->counts, own->offsets) == MPI_SUCCESS;
}

static void start_mpi(void)
{
    int started;

    MPI_Initialized(&started);
    if (!started)
        MPI_Init(NULL, NULL);
}

static int run(const struct options *options)
{
    struct measure_peer peer = {.run = run_call};

    if (type_of(options->plan.type, options->plan.op) == MPI_DATATYPE_NULL)
        return message(EXIT_USAGE, "MPI has no %s of %s", trib_op_name(options->plan.op),
                       trib_type_name(options->plan.type));
    start_mpi();
    MPI_Comm_rank(MPI_COMM_WORLD, &peer.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &peer.size);

    int counts[peer.size], offsets[peer.size];
    peer.context = &(struct context){&options->plan, peer.size, counts, offsets};

    int status = sweep_run(&peer, &options->plan);
    fflush(stdout);
    if (status != EXIT_DONE)
        MPI_Abort(MPI_COMM_WORLD, status);
    return status;
}

static int serve(const struct verb *verb, const char *folder)
{
    char line[PATH_MAX];
    int rank, status = EXIT_DONE;

    start_mpi();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    snprintf(line, sizeof line, "%s/%d", folder, rank);

    FILE *orders = fopen(line, "re");
    if (!orders)
        return message(EXIT_FAILED, "cannot open %s: %m", line);
    while (status == EXIT_DONE && fgets(line, sizeof line, orders)) {
        char *words[MAX_WORDS + 1] = {0}, *rest = line;

        for (int i = 0; i < MAX_WORDS; i++)
            words[i] = strtok_r(i ? NULL : line, " \n", &rest);
        status = options_run(verb, words);
    }
    fclose(orders);
    return status;
}

int main(int argc, char **argv)
{
    static const struct verb verb = {
        .name = "",
        .operand = MEASURE_COLLECTIVES,
        .summary = "Measure an MPI collective exactly as \"trib perf\" measures Tributary's",
        .sets = OPTIONS_ELEMENT | OPTIONS_PERF,
        .default_type = TRIB_F32,
        .run = run,
    };

    bool serves = argc == 3 && strcmp(argv[1], "--serve") == 0;
    int status = serves ? serve(&verb, argv[2]) : options_run(&verb, argv + (argc > 0)), started;

    MPI_Initialized(&started);
    if (started && status == EXIT_DONE)
        MPI_Finalize();
    return message_finish(status);
}
