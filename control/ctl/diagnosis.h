/* Judges what `tribctl doctor` saw, and words each finding with its remedy. It asks nothing itself. Any
 * thread. */
#ifndef CONTROL_CTL_DIAGNOSIS_H
#define CONTROL_CTL_DIAGNOSIS_H

#include <jansson.h>
#include <time.h>

enum {
    DIAGNOSIS_RECENT_S = 300, /* how long ago a job may have ended */
    DIAGNOSIS_PAUSE_S = 1,    /* between the two looks */
};

/* `switches` has an object for each, which maps nouns to their rows. "ended" has those of `group show
 * --ended`, and "earlier" is such an object from the first look. Returns new rows of switch, problem,
 * subject, finding and advice. */
json_t *diagnose(const json_t *switches, time_t now);

#endif
