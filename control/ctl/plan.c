/* tribctl plan: its options, the files that it writes and its summary. */
#include "control/ctl/topology.h"
#include "control/plan/job.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

static bool is_same_file(const char *one, const char *other)
{
    struct stat first, second;

    return one && other && stat(one, &first) == 0 && stat(other, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool spares_inputs(const json_t *arguments, const char *option)
{
    const json_t *matrices = json_object_get(arguments, "matrix");
    const char *output = argument_text(arguments, option);
    bool same = is_same_file(output, argument_text(arguments, "topology")) ||
                is_same_file(output, argument_text(arguments, "hostfile"));

    for (size_t i = 0; i < json_array_size(matrices); i++)
        same |= is_same_file(output, json_string_value(json_array_get(matrices, i)));
    return !same || complain("--%s %s would overwrite an input; name another file", option, output);
}

/* Two spellings of a new file's path show as one only once it exists. */
static bool outputs_differ(const json_t *arguments)
{
    const char *rankfile = argument_text(arguments, "rankfile"),
               *hostlist = argument_text(arguments, "hostlist");

    return !rankfile || !hostlist || (strcmp(rankfile, hostlist) != 0 && !is_same_file(rankfile, hostlist)) ||
           complain("--rankfile and --hostlist need a file each");
}

static bool check_options(const json_t *arguments)
{
    if (argument_text(arguments, "hosts") && argument_text(arguments, "hostfile"))
        return complain("give either --hosts or --hostfile");
    if (argument_number(arguments, "cores", 0) && !argument_text(arguments, "rankfile"))
        return complain("--cores goes with --rankfile");
    return outputs_differ(arguments) && spares_inputs(arguments, "rankfile") &&
           spares_inputs(arguments, "hostlist");
}

static bool read_job(struct job *job, const json_t *arguments)
{
    const json_t *matrices = json_object_get(arguments, "matrix");
    const char *list = argument_text(arguments, "hosts"), *file = argument_text(arguments, "hostfile");
    int slots = (int)argument_number(arguments, "slots", 1);

    job->slots = (int)argument_number(arguments, "slots", 0);
    job->ranks = (int)argument_number(arguments, "ranks", 0);
    if ((list && !hosts_parse(&job->hosts, list, slots)) || (file && !hosts_read(&job->hosts, file, slots)))
        return false;
    for (size_t i = 0; i < json_array_size(matrices); i++) {
        if (!matrix_read(&job->matrix, json_string_value(json_array_get(matrices, i))))
            return false;
    }
    return true;
}

static struct fabric *find_fabric(const struct invocation *invocation)
{
    const char *path = argument_text(invocation->arguments, "topology");

    if (path)
        return fabric_load(path);

    json_t *topology = topology_fetch(invocation);
    struct fabric *fabric = topology ? fabric_create(topology, "the switch's topology") : NULL;

    if (!topology)
        complain("away from a switch, give --topology FILE, as saved by `tribctl --json topology show`");
    json_decref(topology);
    return fabric;
}

static int count_hosts(const struct job *job)
{
    bool *used = plan_allocate(job->hosts.names.count, sizeof *used);
    int hosts = 0;

    for (int rank = 0; rank < job->ranks; rank++) {
        hosts += !used[job->planned[rank]];
        used[job->planned[rank]] = true;
    }
    free(used);
    return hosts;
}

/* A rankfile must bind every rank. "0:*" is the first socket; Open MPI 4 takes a bare "*" for core 0. */
static void write_rankfile(FILE *file, const struct job *job, const json_t *arguments)
{
    int64_t cores = argument_number(arguments, "cores", count_hosts(job) < job->ranks);
    int *used = plan_allocate(job->hosts.names.count, sizeof *used);

    for (int rank = 0; rank < job->ranks; rank++) {
        long long first = used[job->planned[rank]]++ * cores;

        fprintf(file, "rank %d=%s slot=", rank, job->hosts.names.names[job->planned[rank]]);
        if (cores > 1)
            fprintf(file, "%lld-%lld\n", first, first + cores - 1);
        else if (cores)
            fprintf(file, "%lld\n", first);
        else
            fputs("0:*\n", file);
    }
    free(used);
}

static void write_hostlist(FILE *file, const struct job *job, const json_t *arguments)
{
    (void)arguments;
    for (int rank = 0; rank < job->ranks; rank++)
        fprintf(file, "%s\n", job->hosts.names.names[job->planned[rank]]);
}

static bool is_stdout(const json_t *arguments, const char *option)
{
    return argument_text(arguments, option) && strcmp(argument_text(arguments, option), "-") == 0;
}

static bool save(const struct job *job, const json_t *arguments, const char *option,
                 void (*writer)(FILE *, const struct job *, const json_t *))
{
    const char *path = argument_text(arguments, option);

    if (!path)
        return true;

    FILE *file = is_stdout(arguments, option) ? stdout : fopen(path, "we");
    if (file)
        writer(file, job, arguments);
    if (file == stdout)
        return true;

    bool written = file && !ferror(file);
    return (file && fclose(file) == 0 && written) || complain("cannot write %s: %s", path, strerror(errno));
}

static json_t *amount(double value)
{
    return value < 0x1p63 ? json_integer((json_int_t)value) : json_real(value);
}

static json_t *summary_of(const struct job *job)
{
    double saved = job->before.total > 0 ? 1 - job->after.total / job->before.total : 0;
    int moved = 0;

    for (int rank = 0; rank < job->ranks; rank++)
        moved += job->planned[rank] != job->present[rank];
    return json_pack("[{si si si so so so so so sf}]", "ranks", job->ranks, "hosts", count_hosts(job),
                     "moved_ranks", moved, "traffic_bytes", amount(job->bytes), "uplink_before_bytes",
                     amount(job->before.uplink_bytes), "uplink_after_bytes", amount(job->after.uplink_bytes),
                     "cost_before", amount(job->before.total), "cost_after", amount(job->after.total),
                     "saved_percent", round(saved * 1000) / 10);
}

int ctl_plan(const struct invocation *invocation)
{
    const json_t *arguments = invocation->arguments;

    if (!check_options(arguments))
        return EXIT_USAGE;

    struct job *job = plan_allocate(1, sizeof *job);
    struct fabric *fabric = read_job(job, arguments) ? find_fabric(invocation) : NULL;
    int status = EXIT_FAILURE;

    if (fabric && job_plan(job, fabric) && save(job, arguments, "rankfile", write_rankfile) &&
        outputs_differ(arguments) && save(job, arguments, "hostlist", write_hostlist))
        status = is_stdout(arguments, "rankfile") || is_stdout(arguments, "hostlist")
                     ? EXIT_SUCCESS
                     : ctl_print(invocation, summary_of(job));
    fabric_destroy(fabric);
    job_destroy(job);
    return status;
}
