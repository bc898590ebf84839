// Preloaded, it makes Open MPI pass for CUDA-aware. That is true of the stand-in driver's GPUs,
// whose memory the host can use. It also offers only two tags, and refuses a message that may lie
// in two mappings of a GPU.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int largest_tag = 1;
static const size_t page_bytes = 65536;

int MPIX_Query_cuda_support(void) { return 1; }

int MPI_Comm_get_attr(MPI_Comm world, int key, void* value, int* found) {
  if (key != MPI_TAG_UB) return PMPI_Comm_get_attr(world, key, value, found);
  *(int**)value = &largest_tag;
  *found = 1;
  return MPI_SUCCESS;
}

int MPI_Irecv(void* memory, int count, MPI_Datatype type, int source, int tag, MPI_Comm world,
              MPI_Request* request) {
  // A download goes straight into the program's heap, which is one mapping.
  const int is_on_gpu = memory >= sbrk(0);
  if (tag > largest_tag || (is_on_gpu && (size_t)memory % page_bytes + count > page_bytes)) abort();
  fprintf(stderr, "received %d bytes in place\n", count);
  return PMPI_Irecv(memory, count, type, source, tag, world, request);
}
