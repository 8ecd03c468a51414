/* Who sent how many bytes to whom, read from the CSV files of TRIB_MPI_MATRIX or of a switch. Main thread
 * only.
 */
#ifndef CONTROL_PLAN_MATRIX_H
#define CONTROL_PLAN_MATRIX_H

#include "control/plan/base.h"

enum matrix_kind {
    MATRIX_EMPTY,
    MATRIX_OF_RANKS,
    MATRIX_OF_HOSTS,
};

struct pair {
    int from, to; /* ranks, or numbers in `hosts` */
    double bytes;
};

/* All zero is an empty one. A pair may be listed more than once. */
struct matrix {
    enum matrix_kind kind;
    struct pair *pairs;
    size_t count, room;
    struct names hosts;
    int ranks;
    int *host_of; /* for each rank its number in `hosts`, or -1 if no row gave it */
};

/* Adds a file's rows. False after a complaint. */
bool matrix_read(struct matrix *matrix, const char *path);

/* Sorts the pairs, and leaves each once: with the sum of its bytes, or with the largest. Returns their
 * number. */
size_t pairs_merge(struct pair *pairs, size_t count, bool sum);

void matrix_free(struct matrix *matrix);

#endif
