/* The manager's measurements as numbers, for metrics. docs/troubleshooting.md says what they mean.
 * Control thread only. */
#ifndef CONTROL_MANAGER_SHOW_FIGURES_H
#define CONTROL_MANAGER_SHOW_FIGURES_H

#include "proto/histogram.h"
#include "proto/message.h"

#include <jansson.h>

struct manager;

/* Of one epoch, on this switch. Several groups may have the same key, but only one the same roster,
 * which is 0 for all that never formed. */
struct group_figures {
    const struct group_key *key;
    uint64_t roster;
    bool combine, ended;
    uint64_t ended_ns_ago;
    unsigned size, epoch;
    uint64_t operations, in_bytes, out_bytes, up_bytes, saved_bytes;
    uint64_t tx_resent, rx_resent; /* datagrams sent again by this switch, and to it */
    struct durations latency;      /* a combine has one sample, once it is complete */
    struct lag lag;                /* late_us is 0 unless somebody is habitually last */
};

/* The ended ones, the oldest first, and then the active ones. */
void manager_each_group(const struct manager *manager,
                        void (*visit)(void *context, const struct group_figures *group), void *context);

/* The link to one host or switch, over its last seconds of traffic. rx is towards this switch. */
struct peer_figures {
    const char *kind; /* "host", "child" or "parent" */
    const char *name; /* a switch's, or empty */
    uint32_t ip;
    unsigned port; /* the index of ours */
    unsigned connections;
    uint64_t idle_ns;
    double rx_loss, tx_loss;                     /* from 0 to 1 */
    double rx_rate, tx_rate;                     /* bytes a second */
    uint64_t round_trip_ns, usual_round_trip_ns; /* the second is that of the other links. 0: not known */
    enum link_condition condition;
    const char *condition_name;
};

void manager_each_peer(const struct manager *manager,
                       void (*visit)(void *context, const struct peer_figures *peer), void *context);

/* Adds loss, round trip and rates to a row of tribctl's, or nulls if `link` is NULL. */
void figures_put_link(json_t *row, const struct peer_figures *link);

#endif
