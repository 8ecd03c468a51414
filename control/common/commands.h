/* Every command of tribctl. The one table drives its parser and help, tribd's dispatch and the JSON routes
 * of the HTTP server. Any thread. */
#ifndef CONTROL_COMMON_COMMANDS_H
#define CONTROL_COMMON_COMMANDS_H

#include "control/common/text.h"

/* The comments give the JSON type that each becomes among the arguments. */
enum option_kind {
    OPTION_FLAG,   /* true */
    OPTION_TEXT,   /* a string */
    OPTION_TEXTS,  /* an array of strings: it may be repeated */
    OPTION_NUMBER, /* an integer from min to max */
};

struct command_option {
    const char *name; /* without dashes; also its key among the arguments */
    enum option_kind kind;
    const char *value; /* what the help calls it, in capitals */
    const char *help;
    int64_t min, max;
    char letter;  /* its short form, or 0 */
    bool operand; /* given by position. An optional one, or OPTION_TEXTS, comes last */
    bool required;
};

#define FLAG(key, text) .name = (key), .kind = OPTION_FLAG, .help = (text)
#define VALUE(key, word, text) .name = (key), .kind = OPTION_TEXT, .value = (word), .help = (text)
#define VALUES(key, word, text) .name = (key), .kind = OPTION_TEXTS, .value = (word), .help = (text)
#define NUMBER(key, word, low, high, text) \
    .name = (key), .kind = OPTION_NUMBER, .value = (word), .min = (low), .max = (high), .help = (text)
#define OPERAND(key, word, text) VALUE(key, word, text), .operand = true, .required = true

enum {
    COMMAND_OPTIONS = 16,
    COUNTER_ROWS_MAX = 1000000,
};

struct command {
    const char *noun;
    const char *verb; /* empty if the noun is the whole command */
    const char *summary;
    const char *details; /* whole lines for its own help, or NULL */
    bool record;         /* its one row is printed as a line for each key */
    bool web;            /* the HTTP server has it too, so it must change nothing and show no secret */
    struct command_option options[COMMAND_OPTIONS + 1];
};

/* X(noun, verb, answer, run, the other members of struct command)
 *
 * `answer` runs in tribd (control/daemon/answers.h); no_answer if the command is tribctl's alone.
 * `run` runs in tribctl (control/ctl/ctl.h); ctl_forward asks the switch and prints its rows. */
/* clang-format off */
#define COMMANDS(X) \
    X("switch", "show", show_switch, ctl_forward, .record = true, .web = true, \
      .summary = "name, version, address, mode, workers and uptime") \
    X("config", "show", show_config, ctl_forward, \
      .summary = "every setting in force, and whether a reload can change it") \
    X("config", "reload", reload_config, ctl_reload, \
      .summary = "apply all of tribd's changed file or none of it, and list the changes") \
    X("port", "show", show_port, ctl_forward, .web = true, \
      .summary = "ports, their counters and how packets are steered") \
    X("link", "show", show_link, ctl_forward, .web = true, \
      .summary = "each port's loss, round trip, workers, storms and why it is blocked") \
    X("vlan", "show", show_vlan, ctl_forward, .web = true, \
      .summary = "the VLANs that each port carries") \
    X("lldp", "show", show_lldp, ctl_forward, .web = true, \
      .summary = "the neighbour on each port") \
    X("topology", "show", show_topology, ctl_topology, .web = true, \
      .summary = "the whole fabric, and its links that disagree with the configuration", \
      .options = {{FLAG("dot", "print a graph for Graphviz")}, \
                  {FLAG("check", "exit with 1 if there is a problem")}}) \
    X("fdb", "show", show_fdb, ctl_forward, .web = true, \
      .summary = "the MAC addresses that the bridge has learnt or was given") \
    X("drop", "show", show_drop, ctl_drops, .web = true, \
      .summary = "dropped packets by reason and port, with a sample and what to do", \
      .options = {{FLAG("all", "also the reasons that have not occurred, as --json always does")}}) \
    X("lcore", "show", show_lcore, ctl_forward, .web = true, \
      .summary = "the workers, their CPUs and how busy they are") \
    X("matrix", "show", show_matrix, ctl_matrix, .web = true, \
      .summary = "the IPv4 traffic between each pair of addresses", \
      .options = {{FLAG("csv", "print the pairs of hosts as CSV, for `tribctl plan`")}, \
                  {NUMBER("top", "N", 1, COUNTER_ROWS_MAX, "only the N pairs with the most bytes")}}) \
    X("matrix", "clear", clear_matrix, ctl_quiet, \
      .summary = "start the traffic matrix again from nothing") \
    X("counter", "show", show_counter, ctl_forward, .web = true, \
      .summary = "the list of metrics, or the values of one subject's", \
      .options = {{VALUE("subject", "SUBJECT", "such as port or group"), .operand = true}, \
                  {NUMBER("first", "N", 0, INT32_MAX, "leave out its first N rows")}, \
                  {NUMBER("count", "N", 1, COUNTER_ROWS_MAX, "at most N rows")}}) \
    X("capture", "", start_capture, ctl_capture, .record = true, \
      .summary = "write the packets that pass the switch's ports as pcapng", \
      .details = "It runs until --count, --duration or Ctrl-C, and then says how many packets it lost.\n" \
                 "Example: tribctl capture -p p0 -c 100 udp | tshark -r -\n", \
      .options = {{VALUE("write", "FILE", "replace this file; the default is standard output"), .letter = 'w'}, \
                  {VALUES("port", "NAME", "only this port; may be repeated"), .letter = 'p'}, \
                  {VALUE("direction", "WAY", "in, out or both (the default), as the switch sees it")}, \
                  {NUMBER("count", "N", 1, INT64_MAX, "end after N packets"), .letter = 'c'}, \
                  {NUMBER("duration", "SECONDS", 1, 31536000, "end after this time")}, \
                  {NUMBER("snaplen", "BYTES", 14, 65535, "keep only the start of each packet"), .letter = 's'}, \
                  {VALUES("filter", "FILTER", "which packets, as for tcpdump"), .operand = true}}) \
    X("group", "show", show_group, ctl_groups, .web = true, \
      .summary = "groups, their progress, latency and the rank that is habitually last", \
      .options = {{FLAG("ended", "only those that have ended, with when and why")}, \
                  {FLAG("wide", "every column, as in JSON")}}) \
    X("peer", "show", show_peer, ctl_forward, .web = true, \
      .summary = "loss, round trip and rate on the link to each host and switch") \
    X("doctor", "", no_answer, ctl_doctor, \
      .summary = "say what slows jobs down, and what to do about it", \
      .details = "It watches every switch whose socket is in the same folder, or the one that --switch\n" \
                 "names, for a second. Its status is 1 if it finds a problem.\n") \
    X("tree", "show", show_tree, ctl_forward, .web = true, \
      .summary = "each group's tree") \
    X("pool", "show", show_pool, ctl_forward, .web = true, \
      .summary = "engine memory, by tenant, space and program") \
    X("space", "show", show_space, ctl_forward, .web = true, \
      .summary = "spaces, their homes and how much is in them") \
    X("sequence", "show", show_sequence, ctl_forward, \
      .summary = "sequences and their last numbers (1000 at most)") \
    X("topic", "show", show_topic, ctl_forward, \
      .summary = "topics, their history and subscribers (1000 at most)") \
    X("lock", "show", show_lock, ctl_forward, \
      .summary = "locks that are held or waited for (1000 at most)") \
    X("key", "show", show_key, ctl_forward, \
      .summary = "keys, their sizes and expiry (1000 at most)") \
    X("state", "show", show_state, ctl_forward, .record = true, .web = true, \
      .summary = "the state directory, its size and its commits") \
    X("state", "backup", no_answer, ctl_backup, .record = true, \
      .summary = "copy the state directory of a running switch", \
      .options = {{OPERAND("file", "FILE", "the copy, which must not exist yet")}}) \
    X("state", "restore", no_answer, ctl_restore, .record = true, \
      .summary = "fill a new state directory from a backup", \
      .details = "It needs no switch. It moves every sequence and token forward, past what may have\n" \
                 "been issued since the backup.\n", \
      .options = {{OPERAND("file", "FILE", "the backup")}, \
                  {OPERAND("directory", "DIRECTORY", "the new state directory")}, \
                  {VALUE("skip", "N", "move them N further, if large ranges or advances came after it")}}) \
    X("plan", "", no_answer, ctl_plan, .record = true, \
      .summary = "place a job's ranks on hosts so that traffic times distance is smallest", \
      .details = "The cost is each pair's bytes times the links between its hosts. Run the plan with\n" \
                 "`mpirun --rankfile FILE` or `SLURM_HOSTFILE=FILE srun --distribution=arbitrary`.\n", \
      .options = {{VALUES("matrix", "MATRIX", "CSV from TRIB_MPI_MATRIX or `matrix show --csv`; - is stdin"), \
                   .operand = true, .required = true}, \
                  {VALUE("rankfile", "FILE", "write a rankfile for Open MPI; - is stdout")}, \
                  {VALUE("hostlist", "FILE", "write each rank's host, for Slurm or MPICH; - is stdout")}, \
                  {VALUE("hosts", "LIST", "the hosts to use, such as a:4,node[01-16]. Default: the matrix's")}, \
                  {VALUE("hostfile", "FILE", "the same from a file, with lines such as \"a slots=4\"")}, \
                  {NUMBER("slots", "N", 1, 65536, "the slots of a host that is given none")}, \
                  {NUMBER("ranks", "N", 1, 65536, "the job's size, if the matrix and the hosts do not show it")}, \
                  {NUMBER("cores", "N", 1, 65536, "the cores that the rankfile binds each rank to")}, \
                  {VALUE("topology", "FILE", "a saved `tribctl --json topology show`, in place of a switch")}}) \
    X("program", "show", show_program, ctl_program_show, .web = true, \
      .summary = "loaded programs, their settings, memory, users and counters", \
      .options = {{VALUE("name", "NAME", "only this one"), .operand = true}}) \
    X("program", "counters", show_program_counters, ctl_forward, \
      .summary = "the counters of programs, and what each means", \
      .options = {{VALUE("name", "NAME", "only this program's"), .operand = true}}) \
    X("program", "load", load_program, ctl_program_load, .record = true, \
      .summary = "load a program, until the switch stops", \
      .details = "A program is trusted code: it runs inside the switch, with all of its privileges.\n", \
      .options = {{OPERAND("file", "FILE", "a path with a slash, or the name of an installed program")}, \
                  {VALUES("settings", "KEY=VALUE", "its settings"), .operand = true}, \
                  {VALUE("name", "NAME", "what to call it (default: the file's name without .so)")}, \
                  {VALUE("quota", "SIZE", "the most memory that it gets (default: what it asks for)")}, \
                  {FLAG("replace", "take the place of a program of that name, unless that is in use")}}) \
    X("program", "unload", unload_program, ctl_forward, .record = true, \
      .summary = "unload a program, unless it is in use", \
      .options = {{OPERAND("name", "NAME", "as `program show` gives it")}}) \
    X("connection", "show", show_connection, ctl_forward, .web = true, \
      .summary = "the clients and switches connected to this one")
/* clang-format on */

/* In the table's order, and then one with a NULL noun. */
extern const struct command commands[];

/* NULL if there is none. */
const struct command *command_find(const char *noun, const char *verb);
const struct command_option *command_option(const struct command *command, const char *name);

/* "state backup", or "doctor". */
struct phrase command_name(const struct command *command);

/* Adds what a user wrote for an option to the arguments. `text` is not read for a flag. */
bool command_take(const struct command_option *option, const char *text, json_t *arguments,
                  struct phrase *why);

/* Whether each argument is an option of the command and of its kind, and none is missing. */
bool command_check(const struct command *command, json_t *arguments, struct phrase *why);

/* An argument, or else NULL, false or the fallback. */
const char *argument_text(const json_t *arguments, const char *name);
bool argument_flag(const json_t *arguments, const char *name);
int64_t argument_number(const json_t *arguments, const char *name, int64_t fallback);

#endif
