// Connects libmekong to the MPI that it is compiled with. For a site's own MPI:
//
//   mpicc -shared -fPIC -O2 mpi_adapter.c -o adapter.so
//   export MEMPI=$PWD/adapter.so
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): it offers RTLD_DEFAULT.
#include <dlfcn.h>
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

static MPI_Op reduction;
static MekongMpiCombine combine_operands;
static bool has_error;

static void tolerate_errors(void) { MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN); }

static bool has_failed(void) {
  const bool had_error = has_error;
  has_error = false;
  return had_error;
}

/// Notes an error, after which there is nothing left to wait for.
static struct MekongMpiHandle checked(int error, Handle* handle) {
  has_error |= error != MPI_SUCCESS;
  if (error != MPI_SUCCESS) handle->request = MPI_REQUEST_NULL;
  return handle->opaque;
}

/// An MPI with fault tolerance refuses to look for messages from any rank until this is done. It is
/// an extension, which the library may have although its family's headers do not.
static void acknowledge_lost_ranks(void) {
  int (*acknowledge)(MPI_Comm) = NULL;
  *(void**)&acknowledge = dlsym(RTLD_DEFAULT, "MPIX_Comm_failure_ack");
  if (acknowledge) acknowledge(MPI_COMM_WORLD);
}

static void apply_reduction(void* earlier, void* later, int* count, MPI_Datatype* type) {
  (void)type;
  if (*count > 0) combine_operands(earlier, later);
}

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
  MPI_Op_create(apply_reduction, false, &reduction);
  return provided >= MPI_THREAD_SERIALIZED;
}

static void finish(void) {
  MPI_Op_free(&reduction);
  MPI_Finalize();
}

static void abort_job(void) { MPI_Abort(MPI_COMM_WORLD, 1); }

static struct MekongMpiHandle start_send(const void* memory, int bytes, int rank, int tag) {
  Handle started = {{NULL}};
  return checked(MPI_Isend(memory, bytes, MPI_BYTE, rank, tag, MPI_COMM_WORLD, &started.request), &started);
}

static struct MekongMpiHandle start_receive(void* memory, int bytes, int rank, int tag) {
  Handle started = {{NULL}};
  MPI_Irecv(memory, bytes, MPI_BYTE, rank, tag, MPI_COMM_WORLD, &started.request);
  return started.opaque;
}

static struct MekongMpiHandle receive_probed(void* memory, int bytes,
                                             struct MekongMpiHandle message) {
  Handle probed = {message}, started = {{NULL}};
  return checked(MPI_Imrecv(memory, bytes, MPI_BYTE, &probed.message, &started.request), &started);
}

static struct MekongMpiHandle broadcast(void* memory, int bytes, int root) {
  Handle started = {{NULL}};
  MPI_Ibcast(memory, bytes, MPI_BYTE, root, MPI_COMM_WORLD, &started.request);
  return started.opaque;
}

static struct MekongMpiHandle reduce(const void* operand, void* result, int bytes,
                                     MekongMpiCombine combine, int root) {
  Handle started = {{NULL}};
  combine_operands = combine;
  // As one element, an operand cannot be cut.
  MPI_Datatype whole;
  MPI_Type_contiguous(bytes, MPI_BYTE, &whole);
  MPI_Type_commit(&whole);
  MPI_Ireduce(operand, result, 1, whole, reduction, root, MPI_COMM_WORLD, &started.request);
  MPI_Type_free(&whole);
  return started.opaque;
}

static bool probe(int tag, int* rank, int* bytes, struct MekongMpiHandle* message) {
  Handle probed = {{NULL}};
  MPI_Status status;
  int found = 0;
  if (MPI_Improbe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &found, &probed.message, &status) != MPI_SUCCESS) {
    acknowledge_lost_ranks();
    return false;
  }
  if (!found) return false;
  MPI_Get_count(&status, MPI_BYTE, bytes);
  *rank = status.MPI_SOURCE;
  *message = probed.opaque;
  return true;
}

static bool test(struct MekongMpiHandle* request) {
  Handle tested = {*request};
  int done = 0;
  *request = checked(MPI_Test(&tested.request, &done, MPI_STATUS_IGNORE), &tested);
  return done;
}

const struct MekongMpi MEKONG_MPI_TABLE = {.version = version,
                                           .start = start,
                                           .finish = finish, .abort = abort_job,
                                           .send = start_send,
                                           .receive = start_receive,
                                           .receive_probed = receive_probed,
                                           .broadcast = broadcast,
                                           .reduce = reduce,
                                           .probe = probe,
                                           .test = test, .tolerate_errors = tolerate_errors, .has_failed = has_failed};
