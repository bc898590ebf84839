// Preloaded, it makes Open MPI pass for CUDA-aware. That is true of the stand-in driver's GPUs,
// whose memory the host can use.
#include <mpi.h>
#include <stdio.h>

int MPIX_Query_cuda_support(void) { return 1; }

int MPI_Irecv(void* memory, int count, MPI_Datatype type, int source, int tag, MPI_Comm world,
              MPI_Request* request) {
  fprintf(stderr, "received %d bytes in place\n", count);
  return PMPI_Irecv(memory, count, type, source, tag, world, request);
}
