// Usage, on two ranks: exchange BYTES
// Prints the seconds in which both send each other one byte, and so many: the link without mekc.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static double exchange(int peer, int bytes, int rounds) {
  char* const buffers = calloc(2, bytes);
  double start = 0;
  for (int round = -2; round < rounds; ++round) {
    if (round == 0) start = MPI_Wtime();
    MPI_Sendrecv(buffers, bytes, MPI_BYTE, peer, 0, buffers + bytes, bytes, MPI_BYTE, peer, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  free(buffers);
  return (MPI_Wtime() - start) / rounds;
}

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const double least = exchange(1 - rank, 1, 8), full = exchange(1 - rank, atoi(argv[1]), 12);
  if (rank == 0) printf("%.9f %.9f\n", least, full);
  MPI_Finalize();
}
