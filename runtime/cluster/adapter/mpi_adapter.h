// All that libmekong needs of MPI, in terms that are the same for every MPI.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/// Has room for an `MPI_Request` or an `MPI_Message`.
struct MekongMpiHandle {
  void* bits;
};

struct MekongMpiWorld {
  int rank, size, largest_tag;
};

/// Folds one operand of a reduction into the next. It is associative, but need not commute.
typedef void (*MekongMpiCombine)(const void* earlier, void* later);

/// One thread calls at a time. A call that fails ends the job, unless errors are tolerated.
struct MekongMpi {
  /// The library's own words. MPI need not have been started.
  const char* (*version)();
  /// False if MPI cannot be called from several threads in turn.
  bool (*start)(struct MekongMpiWorld* world);
  void (*finish)();
  /// Ends all ranks.
  void (*abort)();

  /// These return a request.
  struct MekongMpiHandle (*send)(const void* memory, int bytes, int rank, int tag);
  struct MekongMpiHandle (*receive)(void* memory, int bytes, int rank, int tag);
  struct MekongMpiHandle (*receive_probed)(void* memory, int bytes, struct MekongMpiHandle message);
  struct MekongMpiHandle (*broadcast)(void* memory, int bytes, int root);
  /// All calls must pass the same `combine`.
  struct MekongMpiHandle (*reduce)(const void* operand, void* result, int bytes,
                                   MekongMpiCombine combine, int root);

  /// Claims a message with this tag from any rank, if one has come.
  bool (*probe)(int tag, int* rank, int* bytes, struct MekongMpiHandle* message);
  bool (*test)(struct MekongMpiHandle* request);

  void (*tolerate_errors)();
  /// Whether a `send`, `receive_probed` or `test` has failed since this was last asked.
  bool (*has_failed)();
};

/// The one symbol of an adapter. Its number changes with the table.
#define MEKONG_MPI_TABLE mekong_mpi_2
#define MEKONG_MPI_TABLE_NAME "mekong_mpi_2"

#ifdef __cplusplus
}
#endif
