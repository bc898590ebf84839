// Each problem as an MPI program with one device for each rank, which exchanges while it computes.
// A CPU device shares its core with the thread that waits in MPI. With the option `sleep`, that
// thread leaves the core to the device first; otherwise it drives the exchange at once.
#include "problems.h"

#include <mpi.h>

#include <map>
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

/// The halo rows above and below a band. They travel while its interior is updated.
class Halos {
public:
  Halos(int side, int rows) : side_(side), rows_(rows) {
    if (rank > 0) edges_.push_back({rank - 1, 1, 0, pinned<float>(side), pinned<float>(side)});
    if (rank + 1 < ranks)
      edges_.push_back({rank + 1, rows, rows + 1, pinned<float>(side), pinned<float>(side)});
  }

  /// Calls `update` with ranges of rows, each once `band` has what they read.
  template <class Update>
  void sweep(float* band, Update update) const {
    const size_t bytes = side_ * sizeof(float);
    MPI_Request requests[4];
    int count = 0;
    for (const Edge& edge : edges_) {
      check(cudaMemcpy(edge.out, band + edge.row * side_, bytes, cudaMemcpyDeviceToHost));
      MPI_Irecv(edge.in, side_, MPI_FLOAT, edge.neighbour, 0, MPI_COMM_WORLD, &requests[count++]);
      MPI_Isend(edge.out, side_, MPI_FLOAT, edge.neighbour, 0, MPI_COMM_WORLD, &requests[count++]);
      payload += bytes;
    }
    update(1 + (rank > 0), rows_ + (rank + 1 == ranks));
    await_exchange(count, requests);
    for (const Edge& edge : edges_) {
      check(cudaMemcpyAsync(band + edge.halo * side_, edge.in, bytes, cudaMemcpyHostToDevice));
      update(edge.row, edge.row + 1);
    }
  }

private:
  struct Edge {
    int neighbour, row, halo;
    float *out, *in;
  };

  int side_, rows_;
  std::vector<Edge> edges_;
};

void run_heat(int side, int steps) {
  const std::vector<float> plate = random_floats(size_t(side) * side);
  const int first = (side - 2) * rank / ranks, rows = (side - 2) * (rank + 1) / ranks - first;
  const std::vector<float> band(plate.begin() + size_t(first) * side,
                                plate.begin() + size_t(first + rows + 2) * side);
  float *before = upload(band), *after = upload(band);
  const Halos halos(side, rows);
  const auto step = [&] {
    halos.sweep(before, [&](int from, int to) { heat(before, after, side, from, to); });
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

double sum_over_ranks(double own) {
  MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  payload += sizeof own;
  return own;
}

void run_cg(int side, int steps) {
  const Solver solver(side, side / ranks);
  const Halos halos(side, side / ranks);
  double r_dot_r = sum_over_ranks(solver.start());
  const auto apply = [&] {
    halos.sweep(solver.p, [&](int from, int to) { solver.apply({side, from, to}); });
  };
  const auto step = [&] {
    const double next =
        sum_over_ranks(solver.advance(r_dot_r / sum_over_ranks(solver.sum_of(apply))));
    solver.turn(next / std::exchange(r_dot_r, next));
  };
  const auto seconds = time_steps(steps, step, finish);
  report(seconds, r_dot_r / ranks);
}

/// A slab of planes. The blocks for other ranks travel while its own is transposed.
void run_transpose(int side, int steps) {
  const int depth = side / ranks;
  const size_t cells = size_t(depth) * side * side, block = cells / ranks;
  const std::vector<float> cube = random_floats(cells * ranks);
  float* before =
      upload(std::vector(cube.begin() + rank * cells, cube.begin() + (rank + 1) * cells));
  float *after = allocate<float>(cells), *const packed = allocate<float>(block);
  float *const out = pinned<float>(cells), *const in = pinned<float>(cells);
  const size_t row_bytes = depth * sizeof(float);

  const auto step = [&] {
    sweep_planes<<<depth, plane_block>>>(before, side);
    std::vector<MPI_Request> requests;
    for (int peer = 0; peer < ranks; ++peer) {
      if (peer == rank) continue;
      MPI_Irecv(in + peer * block, block, MPI_FLOAT, peer, 0, MPI_COMM_WORLD,
                &requests.emplace_back());
      transpose(before + peer * depth, packed, side, depth, depth);
      check(cudaMemcpy(out + peer * block, packed, block * sizeof(float), cudaMemcpyDeviceToHost));
      MPI_Isend(out + peer * block, block, MPI_FLOAT, peer, 0, MPI_COMM_WORLD,
                &requests.emplace_back());
      payload += block * sizeof(float);
    }
    transpose(before + rank * depth, after + rank * depth, side, depth, side);
    await_exchange(requests.size(), requests.data());
    for (int peer = 0; peer < ranks; ++peer)
      if (peer != rank)
        check(cudaMemcpy2D(after + peer * depth, side * sizeof(float), in + peer * block, row_bytes,
                           row_bytes, size_t(depth) * side, cudaMemcpyHostToDevice));
    std::swap(before, after);
  };
  const auto seconds = time_steps(steps, step, finish);
  report(seconds, sum_of_squares(before, cells));
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  sleeps = argc > 4 && std::string(argv[4]) == "sleep";
  const std::map<std::string, void (*)(int, int)> problems = {
      {"heat", run_heat}, {"nbody", run_nbody}, {"cg", run_cg}, {"transpose", run_transpose}};
  problems.at(argc > 1 ? argv[1] : "heat")(argument(argc, argv, 2, 4096),
                                           argument(argc, argv, 3, 10));
  MPI_Finalize();
}
