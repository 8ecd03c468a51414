/* What is offloaded unless TRIB_MPI_OFFLOAD says otherwise. */
#include "client/mpi/policy.h"

#define X(identifier, name, sized) {0, ANY_SIZE},
const struct range policy_defaults[TIER_COUNT][KIND_COUNT] = {
    [TIER_4_HOSTS] = {KINDS(X)},
    [TIER_8_HOSTS] = {KINDS(X)},
    [TIER_16_HOSTS] = {KINDS(X)},
};
