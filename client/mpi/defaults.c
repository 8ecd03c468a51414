/* What is offloaded unless TRIB_MPI_OFFLOAD says otherwise: the sizes at which the switch won in
 * `TRIB_MPI_OFFLOAD=all ./run bench mpi`. docs/mpi.md has the same table. */
#include "client/mpi/policy.h"

#define KIB INT64_C(1024)

/* clang-format off */
#define ALWAYS {0, ANY_SIZE}
#define FROM(bytes) {bytes, ANY_SIZE}
#define UP_TO(bytes) {0, (bytes) + 1}
#define NEVER {0, 0}

/* Within one host the switch cannot beat shared memory. */
const struct range policy_defaults[KIND_COUNT][TIER_COUNT] = {
    /*                       one host  4 hosts           8 hosts           16 hosts */
    [KIND_BARRIER] =        {NEVER,    ALWAYS,           ALWAYS,           ALWAYS},
    [KIND_BCAST] =          {NEVER,    FROM(256 * KIB),  FROM(256 * KIB),  FROM(256 * KIB)},
    [KIND_REDUCE] =         {NEVER,    FROM(256 * KIB),  FROM(256 * KIB),  FROM(256 * KIB)},
    [KIND_ALLREDUCE] =      {NEVER,    ALWAYS,           ALWAYS,           ALWAYS},
    [KIND_REDUCE_SCATTER] = {NEVER,    FROM(32 * KIB),   ALWAYS,           ALWAYS},
    [KIND_GATHER] =         {NEVER,    FROM(32 * KIB),   FROM(32 * KIB),   FROM(32 * KIB)},
    [KIND_SCATTER] =        {NEVER,    FROM(2048 * KIB), FROM(2048 * KIB), NEVER},
    [KIND_ALLGATHER] =      {NEVER,    ALWAYS,           ALWAYS,           ALWAYS},
    [KIND_ALLTOALL] =       {NEVER,    UP_TO(4 * KIB),   UP_TO(256),       UP_TO(4 * KIB)},
    [KIND_GATHERV] =        {NEVER,    NEVER,            NEVER,            NEVER},
    [KIND_SCATTERV] =       {NEVER,    NEVER,            NEVER,            NEVER},
    [KIND_ALLGATHERV] =     {NEVER,    ALWAYS,           ALWAYS,           ALWAYS},
    [KIND_ALLTOALLV] =      {NEVER,    NEVER,            NEVER,            NEVER},
};
/* clang-format on */
