// A program that calls MPI itself, and so must keep its ranks.
#include <cuda_runtime_api.h>
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int devices = 0, total = 0;
  cudaGetDeviceCount(&devices);
  MPI_Allreduce(&devices, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("%d devices\n", total);
  return MPI_Finalize();
}
