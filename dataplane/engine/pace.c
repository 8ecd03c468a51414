#include "dataplane/engine/pace.h"

#define NOTICED_FROM MILLISECOND
#define FADE_AFTER (10 * SECOND)

enum {
    FADE_AFTER_OPERATIONS = 256,
    COSTLY_PERCENT = 5,
    DEVIATIONS = 3,
};

static void halve(struct counter *counter)
{
    counter_set(counter, counter_get(counter) / 2);
}

/* The children first, so that a reader in between accuses nobody wrongly. */
static void fade(struct pace *pace, uint64_t number, uint64_t now)
{
    if (number - pace->faded_number < FADE_AFTER_OPERATIONS || now - pace->faded_at < FADE_AFTER)
        return;
    pace->faded_number = number;
    pace->faded_at = now;
    for (unsigned i = 0; i < pace->child_count; i++) {
        halve(&pace->children[i].late_count);
        halve(&pace->children[i].late_ns);
    }
    halve(&pace->waited_ns);
    halve(&pace->elapsed_ns);
}

void pace_conclude(struct pace *pace)
{
    uint64_t running = counter_get(&pace->running_ns);

    if (!running)
        return;
    counter_set(&pace->running_ns, 0);
    histogram_add(&pace->latency, running - 1, 1);
}

static void all_have_opened(struct pace *pace, const struct pace_round *round, uint64_t late, uint64_t now)
{
    pace_conclude(pace);
    if (round->number) {
        counter_add(&pace->waited_ns, late);
        counter_add(&pace->elapsed_ns, now - pace->joined_at);
        fade(pace, round->number, now);
    } else {
        pace->faded_at = now;
    }
    pace->started_at = round->first_at;
    pace->joined_at = now;
    counter_set(&pace->running_ns, now - round->first_at + 1);
}

void pace_open(struct pace *pace, unsigned child, uint64_t now)
{
    struct pace_child *opener = &pace->children[child];
    uint64_t number = opener->opened++;
    struct pace_round *round = &pace->rounds[number % PACE_ROUNDS];

    if (number == pace->begun) {
        pace->begun++;
        pace_conclude(pace);
        *round = (struct pace_round){.number = number, .first_at = now};
    }
    if (round->number != number)
        return;
    if (2 * round->arrivals++ < pace->child_count)
        round->half_at = now;
    /* Before the first operation ranks load their data, which is no habit. */
    uint64_t late = number && now - round->half_at >= NOTICED_FROM ? now - round->half_at : 0;
    if (round->arrivals == pace->child_count)
        all_have_opened(pace, round, late, now);
    if (late) {
        counter_add(&opener->late_count, 1);
        counter_add(&opener->late_ns, late);
    }
}

/* Whether a child was late more often than the average other one, by more than chance would give. */
static bool is_significant(uint64_t own, uint64_t others)
{
    double excess = (double)own - (double)others;

    return excess > 0 && excess * excess >= DEVIATIONS * DEVIATIONS * (double)(own + others);
}

void pace_describe(const struct pace *pace, struct pace_status *status)
{
    uint64_t late = 0, count = 0, all_counts = 0;

    durations_add_histogram(&status->latency, &pace->latency);
    status->running_ns = counter_get(&pace->running_ns);
    for (unsigned i = 0; i < pace->child_count; i++) {
        uint64_t own_late = counter_get(&pace->children[i].late_ns);
        uint64_t own_count = counter_get(&pace->children[i].late_count);

        all_counts += own_count;
        if (own_late > late) {
            late = own_late;
            count = own_count;
            status->late_child = i;
        }
    }
    uint64_t elapsed = max_u64(counter_get(&pace->elapsed_ns), late);
    if (!count || pace->child_count < 2 || 3 * late < 2 * counter_get(&pace->waited_ns) ||
        100 * late < COSTLY_PERCENT * elapsed ||
        !is_significant(count, (all_counts - count) / (pace->child_count - 1)))
        return;
    status->late_ns = late / count;
    status->late_percent = 100 * late / elapsed;
}
