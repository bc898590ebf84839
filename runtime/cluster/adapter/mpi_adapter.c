// Connects libmekong to the MPI that it is compiled with. For a site's own MPI:
//
//   mpicc -shared -fPIC -O2 mpi_adapter.c -o adapter.so
//   export MEMPI=$PWD/adapter.so
#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

#include "mpi_adapter.h"

/// A handle is a pointer in some MPIs, and an integer in others.
typedef union {
  struct MekongMpiHandle opaque;
  MPI_Request request;
  MPI_Message message;
} Handle;
_Static_assert(sizeof(Handle) == sizeof(struct MekongMpiHandle), "MPI's handles are too large");

static const char* version(void) {
  static char words[MPI_MAX_LIBRARY_VERSION_STRING];
  int length = 0;
  MPI_Get_library_version(words, &length);
  return words;
}

static bool start(struct MekongMpiWorld* world) {
  int provided = 0, has_bound = 0, *bound = NULL;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &world->rank);
  MPI_Comm_size(MPI_COMM_WORLD, &world->size);
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &bound, &has_bound);
  // The standard promises this many.
  world->largest_tag = has_bound ? *bound : 32767;
  return provided >= MPI_THREAD_SERIALIZED;
}

static void finish(void) { MPI_Finalize(); }

static struct MekongMpiHandle start_send(const void* memory, int bytes, int rank, int tag) {
  Handle started = {{NULL}};
  MPI_Isend(memory, bytes, MPI_BYTE, rank, tag, MPI_COMM_WORLD, &started.request);
  return started.opaque;
}

static struct MekongMpiHandle start_receive(void* memory, int bytes, int rank, int tag) {
  Handle started = {{NULL}};
  MPI_Irecv(memory, bytes, MPI_BYTE, rank, tag, MPI_COMM_WORLD, &started.request);
  return started.opaque;
}

static struct MekongMpiHandle receive_probed(void* memory, int bytes,
                                             struct MekongMpiHandle message) {
  Handle probed = {message}, started = {{NULL}};
  MPI_Imrecv(memory, bytes, MPI_BYTE, &probed.message, &started.request);
  return started.opaque;
}

static bool probe(int tag, int* rank, int* bytes, struct MekongMpiHandle* message) {
  Handle probed = {{NULL}};
  MPI_Status status;
  int found = 0;
  MPI_Improbe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &found, &probed.message, &status);
  if (!found) return false;
  MPI_Get_count(&status, MPI_BYTE, bytes);
  *rank = status.MPI_SOURCE;
  *message = probed.opaque;
  return true;
}

static bool test(struct MekongMpiHandle* request) {
  Handle tested = {*request};
  int done = 0;
  MPI_Test(&tested.request, &done, MPI_STATUS_IGNORE);
  *request = tested.opaque;
  return done;
}

const struct MekongMpi MEKONG_MPI_TABLE = {.version = version,
                                           .start = start,
                                           .finish = finish,
                                           .send = start_send,
                                           .receive = start_receive,
                                           .receive_probed = receive_probed,
                                           .probe = probe,
                                           .test = test};
