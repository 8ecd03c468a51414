/* mpi-halo ROWS COLUMNS BYTES STEPS: an ordinary MPI program in which each rank of a grid trades a face of
 * BYTES with its four neighbours, and checks every word. Rank 0 prints the time of a step as JSON. */
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    FACES = 4, /* face ^ 1 is the opposite one */
};

struct halo {
    MPI_Comm grid;
    int rank, neighbours[FACES], words;
    uint64_t *out, *in;
};

static uint64_t word_of(int rank, int face, int step, int index)
{
    return ((((uint64_t)step << 20) + (uint64_t)rank * FACES + face) << 28) * 3 +
           (uint64_t)index * 0x9e3779b1U + 1;
}

static bool trade(const struct halo *halo, int step)
{
    MPI_Request requests[2 * FACES];
    MPI_Status statuses[2 * FACES];
    bool right = true;

    for (int face = 0; face < FACES; face++) {
        uint64_t *out = halo->out + face * halo->words, *in = halo->in + face * halo->words;

        for (int i = 0; i < halo->words; i++)
            out[i] = word_of(halo->rank, face, step, i);
        MPI_Irecv(in, halo->words, MPI_UINT64_T, halo->neighbours[face], face ^ 1, halo->grid,
                  &requests[face]);
        MPI_Isend(out, halo->words, MPI_UINT64_T, halo->neighbours[face], face, halo->grid,
                  &requests[FACES + face]);
    }
    MPI_Waitall(2 * FACES, requests, statuses);
    for (int face = 0; face < FACES; face++) {
        for (int i = 0; i < halo->words && halo->neighbours[face] != MPI_PROC_NULL; i++)
            right &= halo->in[face * halo->words + i] == word_of(halo->neighbours[face], face ^ 1, step, i);
    }
    return right;
}

static int number_at(int argc, char **argv, int index)
{
    long number = argc == 5 ? strtol(argv[index], NULL, 10) : 0;

    if (number < 1 || number > 1 << 28) {
        fputs("usage: mpi-halo ROWS COLUMNS BYTES STEPS\n", stderr);
        exit(2);
    }
    return (int)number;
}

int main(int argc, char **argv)
{
    int shape[2] = {number_at(argc, argv, 1), number_at(argc, argv, 2)}, steps = number_at(argc, argv, 4);
    struct halo halo = {.words = (number_at(argc, argv, 3) + 7) / 8};

    halo.out = calloc((size_t)halo.words * 2 * FACES, sizeof(uint64_t));
    if (!halo.out)
        return 1;
    halo.in = halo.out + (size_t)halo.words * FACES;
    MPI_Init(&argc, &argv);
    MPI_Cart_create(MPI_COMM_WORLD, 2, shape, (int[2]){0, 0}, 0, &halo.grid);
    MPI_Comm_rank(halo.grid, &halo.rank);
    for (int face = 0; face < FACES; face += 2)
        MPI_Cart_shift(halo.grid, face / 2, 1, &halo.neighbours[face], &halo.neighbours[face + 1]);

    int right = trade(&halo, 0); /* opens the connections */
    MPI_Barrier(halo.grid);

    double began = MPI_Wtime();
    for (int step = 1; step <= steps; step++)
        right &= trade(&halo, step);
    MPI_Allreduce(MPI_IN_PLACE, &right, 1, MPI_INT, MPI_MIN, halo.grid);
    if (halo.rank == 0)
        printf("{\"step_ms\": %.3f, \"checked\": %s}\n", (MPI_Wtime() - began) * 1000 / steps,
               right ? "true" : "false");
    MPI_Finalize();
    free(halo.out);
    return !right;
}
