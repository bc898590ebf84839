// Each problem as an MPI program with one device for each rank, which exchanges while it computes.
// A CPU device shares its core with the thread that waits in MPI. With the option `sleep`, that
// thread leaves the core to the device first; otherwise it drives the exchange at once.
#include "problems.h"

#include <mpi.h>

#include <utility>

int rank, ranks;
long long payload = 0;
bool sleeps = false;

void await_exchange(int count, MPI_Request* requests) {
  int done = 0;
  MPI_Testall(count, requests, &done, MPI_STATUSES_IGNORE);
  if (done) return;
  if (sleeps) check(cudaDeviceSynchronize());
  MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}

void finish() {
  check(cudaDeviceSynchronize());
  MPI_Barrier(MPI_COMM_WORLD);
}

void report(const std::vector<double>& seconds, double checksum) {
  MPI_Allreduce(MPI_IN_PLACE, &checksum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &payload, 1, MPI_LONG_LONG, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) print_result(seconds, checksum, payload);
}

template <class T>
T* pinned(size_t count) {
  T* memory = nullptr;
  check(cudaMallocHost(&memory, count * sizeof(T)));
  return memory;
}

/// A band of rows between two halo rows. Halos travel while the interior is updated.
void run_heat(int side, int steps) {
  const std::vector<float> plate = random_floats(size_t(side) * side);
  const int first = (side - 2) * rank / ranks, rows = (side - 2) * (rank + 1) / ranks - first;
  const std::vector<float> band(plate.begin() + size_t(first) * side,
                                plate.begin() + size_t(first + rows + 2) * side);
  float *before = upload(band), *after = upload(band);
  struct Edge {
    int neighbour, row, halo;
    float *out, *in;
  };
  std::vector<Edge> edges;
  if (rank > 0) edges.push_back({rank - 1, 1, 0, pinned<float>(side), pinned<float>(side)});
  if (rank + 1 < ranks)
    edges.push_back({rank + 1, rows, rows + 1, pinned<float>(side), pinned<float>(side)});
  const size_t bytes = side * sizeof(float);

  const auto step = [&] {
    MPI_Request requests[4];
    int count = 0;
    for (const Edge& edge : edges) {
      check(cudaMemcpy(edge.out, before + edge.row * side, bytes, cudaMemcpyDeviceToHost));
      MPI_Irecv(edge.in, side, MPI_FLOAT, edge.neighbour, 0, MPI_COMM_WORLD, &requests[count++]);
      MPI_Isend(edge.out, side, MPI_FLOAT, edge.neighbour, 0, MPI_COMM_WORLD, &requests[count++]);
      payload += bytes;
    }
    heat(before, after, side, 1 + (rank > 0), rows + (rank + 1 == ranks));
    await_exchange(count, requests);
    for (const Edge& edge : edges) {
      check(cudaMemcpyAsync(before + edge.halo * side, edge.in, bytes, cudaMemcpyHostToDevice));
      heat(before, after, side, edge.row, edge.row + 1);
    }
    std::swap(before, after);
  };
  const auto seconds = time_steps(steps, step, finish);
  report(seconds, sum_of_squares(before + side, size_t(rows) * side));
}

/// Positions are gathered while each rank's bodies attract each other.
void run_nbody(int count, int steps) {
  auto* const bodies = reinterpret_cast<float4*>(upload(random_floats(4 * count)));
  const int share = count / ranks, blocks = share / body_block;
  float4 *const own = bodies + rank * share, *const gathered = pinned<float4>(count);
  float4* const velocities = upload(std::vector<float4>(share));
  const size_t bytes = share * sizeof(float4);

  const auto step = [&] {
    MPI_Request request;
    check(cudaMemcpy(gathered + rank * share, own, bytes, cudaMemcpyDeviceToHost));
    MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, gathered, bytes, MPI_BYTE, MPI_COMM_WORLD, &request);
    accelerate<<<blocks, body_block>>>(own, velocities, own, share);
    await_exchange(1, &request);
    for (int first = 0; first < count; first += share) {
      if (bodies + first == own) continue;
      check(cudaMemcpyAsync(bodies + first, gathered + first, bytes, cudaMemcpyHostToDevice));
      accelerate<<<blocks, body_block>>>(own, velocities, bodies + first, share);
      payload += bytes;
    }
    move<<<blocks, body_block>>>(own, velocities);
  };
  const auto seconds = time_steps(steps, step, finish);
  report(seconds, sum_of_squares(&velocities->x, 4 * share));
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  sleeps = argc > 4 && std::string(argv[4]) == "sleep";
  const auto run = argc > 1 && std::string(argv[1]) == "nbody" ? run_nbody : run_heat;
  run(argument(argc, argv, 2, 4096), argument(argc, argv, 3, 10));
  MPI_Finalize();
}
