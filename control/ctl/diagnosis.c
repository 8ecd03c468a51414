#include "control/ctl/diagnosis.h"

#include "control/common/row.h"

#include <string.h>

enum {
    SATURATED_PERCENT = 90,
    DROPS_MIN = 10,
    DROPS_RECENT_S = 60,
    SHORT_BY_TIMES = 4,
    QUEUED_TIMES = 8,
    FAILURES_MAX = 3,
    NAME_SHOWN = 48,
};

/* One switch, and what has been found so far. */
struct exam {
    json_t *findings;
    const json_t *seen;
    const char *name;
    time_t now;
    bool alone; /* no other switch answered */
};

static bool agree(const json_t *one, const json_t *other, const char *key)
{
    return json_equal(json_object_get(one, key), json_object_get(other, key));
}

/* With that subject, or any if it is NULL. */
static unsigned count_found(const struct exam *exam, const char *problem, const char *subject)
{
    unsigned count = 0;

    for (size_t i = 0; i < json_array_size(exam->findings); i++) {
        const json_t *row = json_array_get(exam->findings, i);

        count += row_says(row, "problem", problem) && (!subject || row_says(row, "subject", subject));
    }
    return count;
}

/* Several switches see the same group, and two the same link. The first to speak is heard. */
static void find(const struct exam *exam, const char *problem, struct phrase subject, struct phrase finding,
                 const char *advice)
{
    if (!count_found(exam, problem, subject.text))
        json_array_append_new(exam->findings,
                              json_pack("{so ss so so so}", "switch", text_json(exam->name), "problem",
                                        problem, "subject", text_json(subject.text), "finding",
                                        text_json(finding.text), "advice", text_json(advice)));
}

static struct phrase duration_of(double us)
{
    if (us >= 1e6)
        return phrase_of("%.1f s", us / 1e6);
    return us >= 1e4 ? phrase_of("%.0f ms", us / 1e3) : phrase_of("%.2f ms", us / 1e3);
}

/* Cut between characters, and only if it has more than `most` bytes. */
static struct phrase name_in(const json_t *row, const char *key, size_t most)
{
    const char *name = text_in(row, key);

    if (strlen(name) <= most)
        return phrase_of("%s", name);
    while (most && (name[most] & 0xC0) == 0x80)
        most--;
    return phrase_of("%.*s...", (int)most, name);
}

static struct phrase name_group(const json_t *row, size_t most)
{
    struct phrase phrase = phrase_of("group \"%s\"", name_in(row, "name", most).text);

    if (*text_in(row, "job"))
        phrase_add(&phrase, " of job \"%s\"", name_in(row, "job", most).text);
    if (!row_says(row, "tenant", "default"))
        phrase_add(&phrase, " (tenant \"%s\")", name_in(row, "tenant", most).text);
    return phrase;
}

static struct phrase group_of(const json_t *row)
{
    return name_group(row, SIZE_MAX);
}

/* Leaves room in a sentence for what it has to say. */
static struct phrase briefly(const json_t *row)
{
    return name_group(row, NAME_SHOWN);
}

static void add_age(struct phrase *finding, const char *event, double age_s)
{
    phrase_add(finding, " %s %.0f s ago.", event, age_s);
}

static const char *far_end_of(const json_t *peer)
{
    return text_in(peer, row_says(peer, "kind", "host") ? "address" : "name");
}

/* The lower end first, so that both ends call it the same. */
static struct phrase link_of(const struct exam *exam, const json_t *peer)
{
    bool up = row_says(peer, "kind", "parent");

    return phrase_of("%s - %s", up ? exam->name : far_end_of(peer), up ? far_end_of(peer) : exam->name);
}

static bool is_lately(const json_t *peer, const char *condition)
{
    return row_says(peer, "condition", condition) && number_in(peer, "idle_s") <= DIAGNOSIS_RECENT_S;
}

static struct phrase link_finding(const struct exam *exam, const json_t *peer, struct phrase evidence)
{
    struct phrase finding =
        phrase_of("The link between %s (port %s) and %s is %s: %s", exam->name, text_in(peer, "port"),
                  far_end_of(peer), text_in(peer, "condition"), evidence.text);

    if (number_in(peer, "idle_s") > DIAGNOSIS_PAUSE_S)
        add_age(&finding, "It last carried data", number_in(peer, "idle_s"));
    return finding;
}

static void examine_queue(const struct exam *exam, const json_t *peer)
{
    if (!is_lately(peer, "throttled"))
        return;
    struct phrase evidence =
        phrase_of("it delivers %.1f Mb/s from %s and %.1f Mb/s to it, and data queues, "
                  "so that a round trip takes %s against %s on the other links.",
                  number_in(peer, "rx_mbps"), far_end_of(peer), number_in(peer, "tx_mbps"),
                  duration_of(number_in(peer, "round_trip_us")).text,
                  duration_of(number_in(peer, "others_round_trip_us")).text);

    find(exam, "throttled-link", link_of(exam, peer), link_finding(exam, peer, evidence),
         "Check its negotiated speed (ethtool), shaping (tc qdisc) and other traffic on it, "
         "and that the far end has CPU time to receive. "
         "If it is meant to be thin, place ranks so that less crosses it.");
}

/* The other end may have seen the queue whose overflow this is. */
static void examine_loss(const struct exam *exam, const json_t *peer)
{
    if (!is_lately(peer, "lossy") || count_found(exam, "throttled-link", link_of(exam, peer).text))
        return;
    double others_us = number_in(peer, "others_round_trip_us");
    struct phrase evidence =
        phrase_of("it loses %.3g%% of the datagrams from %s and %.3g%% of those to it.",
                  number_in(peer, "rx_loss_percent"), far_end_of(peer), number_in(peer, "tx_loss_percent"));

    if (others_us > 0 && number_in(peer, "round_trip_us") >= QUEUED_TIMES * others_us)
        phrase_add(&evidence, " Its round trip is long too, so the cause may be a queue that overflows.");
    find(exam, "lossy-link", link_of(exam, peer), link_finding(exam, peer, evidence),
         "Check the cable, the optics and the error counters at both ends. "
         "If they are clean, look for a policer or a full queue on the way.");
}

static void examine_lag(const struct exam *exam, const json_t *group)
{
    const char *last = text_in(group, "last");
    struct phrase subject = phrase_of("%s in %s", last, group_of(group).text);
    struct phrase finding = phrase_of("In %s, %s", briefly(group).text, last);
    bool rank = strncmp(last, "rank ", strlen("rank ")) == 0;

    if (!*last)
        return;
    if (rank)
        phrase_add(&finding, " (%s%s%s)", text_in(group, "last_host"),
                   *text_in(group, "last_host") ? " on " : "below ", text_in(group, "last_switch"));
    phrase_add(&finding, " is habitually last, by %s. Waiting for it takes %.0f%% of the job's time.",
               duration_of(number_in(group, "last_by_us")).text, number_in(group, "last_percent"));
    if (!row_says(group, "last_link", "good"))
        phrase_add(&finding, " Its link is %s, which may be the whole cause.", text_in(group, "last_link"));
    if (json_object_get(group, "age_s"))
        add_age(&finding, "The group ended", number_in(group, "age_s"));
    if (!row_says(group, "last_link", "good"))
        find(exam, "delayed-by-link", subject, finding, "Mend the link first, and then look again.");
    else if (rank)
        find(exam, "slow-rank", subject, finding,
             "Its link is sound, so look at the process: its share of the work, its input, other load on its "
             "host, "
             "and CPU or GPU throttling.");
    else
        find(exam, "slow-rack", subject, finding,
             "Its ranks are late together. Look at that switch's workers and links, and at what its hosts "
             "share, "
             "such as storage.");
}

static const json_t *earlier_row(const struct exam *exam, const char *noun, const json_t *row,
                                 const char *const *keys)
{
    const json_t *rows = json_object_get(json_object_get(exam->seen, "earlier"), noun);

    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *const *key = keys;

        while (*key && agree(row, json_array_get(rows, i), *key))
            key++;
        if (!*key)
            return json_array_get(rows, i);
    }
    return NULL;
}

static bool has_parent(const struct exam *exam)
{
    const json_t *connections = json_object_get(exam->seen, "connection");

    for (size_t i = 0; i < json_array_size(connections); i++)
        if (row_says(json_array_get(connections, i), "kind", "parent"))
            return true;
    return false;
}

/* A leaf knows which of its ranks an active group waits for, but only the top knows who has not joined. */
static void examine_wait(const struct exam *exam, const json_t *group)
{
    static const char *const unchanged[] = {"tenant",   "job",       "name",        "state",
                                            "in_bytes", "out_bytes", "waiting_for", NULL};
    const json_t *awaited = json_object_get(group, "waiting_for");
    bool active = row_says(group, "state", "active");
    struct phrase who = {""};

    for (size_t i = 0; i < json_array_size(awaited); i++) {
        const char *one = json_string_value(json_array_get(awaited, i));

        if (one && (exam->alone || strncmp(one, "switch ", strlen("switch ")) != 0))
            phrase_list(&who, one);
    }
    if (!*who.text || (!active && !exam->alone && has_parent(exam)) ||
        !earlier_row(exam, "group", group, unchanged))
        return;
    find(exam, "waiting", phrase_of("%s in %s", who.text, group_of(group).text),
         phrase_of("On %s, %s is %s and has stood still for %d s or more, waiting for %s.", exam->name,
                   briefly(group).text, text_in(group, "state"), DIAGNOSIS_PAUSE_S, who.text),
         active
             ? "If that lasts, see what the process is doing, or run the doctor on the switch that is named."
             : "Check that those ranks have started, with the same job and size. A leaf also lists other "
               "leaves' ranks.");
}

static void examine_active(const struct exam *exam, const json_t *group)
{
    if (row_says(group, "state", "active"))
        examine_lag(exam, group);
}

static void examine_ended(const struct exam *exam, const json_t *group)
{
    if (number_in(group, "age_s") > DIAGNOSIS_RECENT_S)
        return;
    examine_lag(exam, group);
    if (row_says(group, "state", "failed") && count_found(exam, "failed", NULL) < FAILURES_MAX)
        find(exam, "failed", group_of(group),
             phrase_of("The %s failed %.0f s ago: %s.", briefly(group).text, number_in(group, "age_s"),
                       text_in(group, "reason")),
             "Remove that cause and start the job again. `tribctl group show --ended` lists all.");
}

/* These come of ordinary retransmission, of jobs that end, and of what hosts send to any switch. */
static bool is_harmless(const json_t *drop)
{
    static const char *const reasons[] = {
        "duplicate",  "stale-packet", "unknown-stream",    "unknown-connection",
        "link-local", "filtered",     "unknown-ethertype", "unknown-ip-protocol",
        "bad-arp",    "bad-icmp",     "bad-lldp"};

    for (size_t i = 0; i < sizeof reasons / sizeof *reasons; i++)
        if (row_says(drop, "reason", reasons[i]))
            return true;
    return false;
}

static void examine_drop(const struct exam *exam, const json_t *drop)
{
    struct tm last = {0};

    if (!strptime(text_in(drop, "last"), "%Y-%m-%dT%T", &last))
        return;
    double age_s = difftime(exam->now, timegm(&last));
    if (is_harmless(drop) || number_in(drop, "count") < DROPS_MIN || age_s > DROPS_RECENT_S)
        return;
    find(exam, "drops",
         phrase_of("%s on %s port %s", text_in(drop, "reason"), exam->name, text_in(drop, "port")),
         phrase_of("Switch %s has dropped %.0f packets on port %s as %s (%s), the last %.0f s ago.",
                   exam->name, number_in(drop, "count"), text_in(drop, "port"), text_in(drop, "reason"),
                   text_in(drop, "meaning"), age_s),
         text_in(drop, "advice"));
}

static void examine_port(const struct exam *exam, const json_t *port)
{
    const json_t *earlier = earlier_row(exam, "port", port, (const char *const[]){"name", NULL});
    double missed = earlier ? number_in(port, "rx_missed") - number_in(earlier, "rx_missed") : 0;

    if (missed >= DROPS_MIN)
        find(exam, "drops", phrase_of("rx_missed on %s port %s", exam->name, text_in(port, "name")),
             phrase_of("Port %s of %s had no room for %.0f packets in %d s.", text_in(port, "name"),
                       exam->name, missed, DIAGNOSIS_PAUSE_S),
             "The workers do not empty its queue in time. Give them CPUs of their own, or add `workers`.");
}

static void examine_lcore(const struct exam *exam, const json_t *lcore)
{
    if (number_in(lcore, "busy_percent") >= SATURATED_PERCENT)
        find(exam, "saturated-lcore", phrase_of("worker %.0f of %s", number_in(lcore, "worker"), exam->name),
             phrase_of("Worker %.0f of %s is busy %.0f%% of the time, so the switch sets the pace.",
                       number_in(lcore, "worker"), exam->name, number_in(lcore, "busy_percent")),
             "Add `workers`, keep other programs off their CPUs, or raise the MTU.");
}

static bool is_short(const json_t *holding)
{
    return holding && row_says(holding, "scope", "group") &&
           number_in(holding, "wanted_bytes") >= SHORT_BY_TIMES * number_in(holding, "limit_bytes");
}

static void examine_holding(const struct exam *exam, const json_t *holding)
{
    if (!is_short(holding) ||
        !is_short(earlier_row(exam, "pool", holding,
                              (const char *const[]){"scope", "tenant", "job", "name", NULL})))
        return;
    find(exam, "short-pool", phrase_of("%s on %s", group_of(holding).text, exam->name),
         phrase_of("On %s, %s could use %s of the pool but gets %s.", exam->name, briefly(holding).text,
                   text_size((uint64_t)number_in(holding, "wanted_bytes")).text,
                   text_size((uint64_t)number_in(holding, "limit_bytes")).text),
         "Raise `pool`, or its tenant's `quota` or `priority`. `tribctl pool show` says who holds the rest.");
}

json_t *diagnose(const json_t *switches, time_t now)
{
    /* Causes come before what they cause. */
    static const struct {
        const char *noun;
        void (*examine)(const struct exam *exam, const json_t *row);
    } checks[] = {
        {"peer", examine_queue},   {"peer", examine_loss},    {"lcore", examine_lcore},
        {"pool", examine_holding}, {"drop", examine_drop},    {"port", examine_port},
        {"group", examine_wait},   {"group", examine_active}, {"ended", examine_ended},
    };
    struct exam exam = {.findings = json_array(), .now = now, .alone = json_array_size(switches) == 1};

    for (size_t check = 0; check < sizeof checks / sizeof *checks; check++) {
        for (size_t i = 0; i < json_array_size(switches); i++) {
            exam.seen = json_array_get(switches, i);
            exam.name = text_in(json_array_get(json_object_get(exam.seen, "switch"), 0), "name");
            const json_t *rows = json_object_get(exam.seen, checks[check].noun);

            for (size_t row = json_array_size(rows); row-- > 0;)
                checks[check].examine(&exam, json_array_get(rows, row));
        }
    }
    return exam.findings;
}
