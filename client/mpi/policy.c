#include "client/mpi/policy.h"

#include "client/common/process.h"
#include "client/common/scan.h"
#include "proto/text.h"

#include <string.h>

#define OFFLOAD "TRIB_MPI_OFFLOAD"
#define BLANKS " \t\r\n"

enum {
    RULES_BYTES = 4096
};

static const struct {
    const char *name;
    bool sized;
} kinds[KIND_COUNT] = {
#define X(identifier, name, sized) {name, sized},
    KINDS(X)
#undef X
};

#define X(identifier, name, sized) ", " name
static const char all_names[] = "all" KINDS(X);
#undef X

const char *kind_name(enum kind kind)
{
    return kinds[kind].name;
}

bool kind_is_sized(enum kind kind)
{
    return kinds[kind].sized;
}

static bool read_range(const char *text, struct range *range)
{
    size_t least = 0, most = ANY_SIZE - 1;

    if (strcmp(text, "-") == 0 || (*text != '-' && !(text = scan_size(text, &least))) || *text++ != '-')
        return false;
    if (*text && (!(text = scan_size(text, &most)) || *text))
        return false;
    *range = (struct range){(int64_t)least, (int64_t)most + 1};
    return least <= most;
}

static bool apply_rule(struct policy *policy, char *rule, char *error, size_t room)
{
    const char *name = strsep(&rule, "="), *value = rule ? rule : "on";
    bool on = false, is_range = !scan_truth(value, &on);
    struct range range = {0, on ? ANY_SIZE : 0};
    bool all = strcasecmp(name, "all") == 0, known = all;

    if (is_range && !read_range(value, &range)) {
        text_format(error, room,
                    OFFLOAD ": %.40s: \"%.40s\" is not on, off or a range of bytes such as 8-64K, -4K or 1M-",
                    name, value);
        return false;
    }
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        if (!all && strcasecmp(name, kinds[kind].name) != 0)
            continue;
        known = true;
        if (is_range && !kinds[kind].sized && !all) {
            text_format(error, room, OFFLOAD ": %s has no size that all ranks know; set it to on or off",
                        name);
            return false;
        }
        for (int tier = 0; tier < TIER_COUNT && (!is_range || kinds[kind].sized); tier++)
            policy->ranges[kind][tier] = range;
    }
    if (!known)
        text_format(error, room, OFFLOAD ": there is no collective \"%.40s\" (known: %s)", name, all_names);
    return known;
}

static bool read_rules(struct policy *policy, char *error, size_t room)
{
    const char *text = process_variable(OFFLOAD);
    char rules[RULES_BYTES], *rest;
    size_t length = 0;

    for (; text && *text && length < sizeof rules - 1; text++) {
        if (!strchr(BLANKS, *text))
            rules[length++] = *text;
    }
    rules[length] = '\0';
    if (text && *text) {
        text_format(error, room, OFFLOAD " may have %d bytes at most", RULES_BYTES - 1);
        return false;
    }
    for (char *rule = strtok_r(rules, ",", &rest); rule; rule = strtok_r(NULL, ",", &rest)) {
        if (!apply_rule(policy, rule, error, room))
            return false;
    }
    return true;
}

static bool read_flag(const char *variable, int64_t *flag, char *error, size_t room)
{
    const char *text = process_variable(variable);
    bool on = *flag;

    if (text && !scan_truth(text, &on)) {
        text_format(error, room, "%s: \"%.40s\" is neither 1 nor 0", variable, text);
        return false;
    }
    *flag = on;
    return true;
}

bool policy_read(struct policy *policy, char *error, size_t room)
{
    const char *after = process_variable("TRIB_MPI_JOIN_AFTER");
    uint32_t calls = 0;

    *policy = (struct policy){.shared_memory = 1};
    memcpy(policy->ranges, policy_defaults, sizeof policy->ranges);
    if (after && !scan_unsigned(after, &calls)) {
        text_format(error, room, "TRIB_MPI_JOIN_AFTER: \"%.40s\" is not a number of calls, such as 20",
                    after);
        return false;
    }
    policy->join_after = calls;
    return read_flag("TRIB_MPI_REPORT", &policy->report, error, room) &&
           read_flag("TRIB_MPI_REQUIRE", &policy->require, error, room) &&
           read_flag("TRIB_MPI_DEBUGGER", &policy->debugger, error, room) &&
           read_flag("TRIB_MPI_SHARED_MEMORY", &policy->shared_memory, error, room) &&
           read_rules(policy, error, room);
}

struct policy policy_settle(const struct policy *least, const struct policy *greatest)
{
    struct policy settled = *greatest;

    settled.shared_memory = least->shared_memory;
    for (int tier = 0; tier < TIER_COUNT; tier++) {
        for (int kind = 0; kind < KIND_COUNT; kind++)
            settled.ranges[kind][tier].end = least->ranges[kind][tier].end;
    }
    return settled;
}

enum outcome policy_decide(const struct policy *policy, enum kind kind, int hosts, size_t bytes)
{
    enum tier tier = hosts == 1   ? TIER_ONE_HOST
                     : hosts < 8  ? TIER_4_HOSTS
                     : hosts < 16 ? TIER_8_HOSTS
                                  : TIER_16_HOSTS;
    const struct range *range = &policy->ranges[kind][tier];

    if (range->end <= range->least)
        return hosts == 1 ? OUTCOME_ONE_HOST : OUTCOME_SETTING;
    if (!kinds[kind].sized)
        return OUTCOME_OFFLOADED;
    if (!bytes)
        return OUTCOME_EMPTY;
    return bytes >= (size_t)range->least && bytes < (size_t)range->end ? OUTCOME_OFFLOADED : OUTCOME_SIZE;
}
