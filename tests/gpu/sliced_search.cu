// Disturbs the search for a cycle, which runs in slices between launches, and checks the results.
// Usage: sliced_search LAPS CHECKPOINTS DISTURBANCE
#include "search_clock.h"

#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace {

constexpr unsigned count = 1 << 15, threads = 256, blocks = count / threads, rounds = 8;
constexpr size_t bytes = count * sizeof(unsigned);

void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::printf("%s\n", cudaGetErrorName(error));
  std::exit(1);
}

/// Takes long enough to be worth splitting.
__host__ __device__ unsigned mixed(unsigned value) {
  for (unsigned round = 0; round < rounds; ++round) value = (value ^ value >> 7) * 2654435761U + 1;
  return value;
}

/// Every shift gives the whole grid the same bounds, so only the parts' footprints tell them apart.
__host__ __device__ unsigned index_for(unsigned i, unsigned shift) { return (i + shift) % count; }

__global__ void fill_list(unsigned* list, unsigned shift) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  list[i] = index_for(i, shift);
}

__global__ void gather(const unsigned* in, const unsigned* list, unsigned* out) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = mixed(in[list[i]]) + i;
}

__global__ void scatter(const unsigned* in, const unsigned* list, unsigned* out) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  out[list[i]] = mixed(in[i]);
}

/// Its address is a number, so it may reach any memory.
__global__ void fill_hidden_list(size_t inverted, unsigned shift) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  reinterpret_cast<unsigned*>(~inverted)[i] = index_for(i, shift);
}

class Mesh {
public:
  Mesh() {
    for (unsigned i = 0; i < count; ++i) expected_[i] = i;
    allocate();
  }

  void lap() {
    gather<<<blocks, threads>>>(values_, list_, gathered_);
    scatter<<<blocks, threads>>>(gathered_, list_, values_);
    for (unsigned i = 0; i < count; ++i) {
      unsigned& value = expected_[index_for(i, shift_)];
      value = mixed(mixed(value) + i);
    }
    check(cudaDeviceSynchronize());
  }

  void disturb(const std::string& how) {
    if (how == "callback") return check(cudaLaunchHostFunc(nullptr, [](void*) {}, nullptr));
    verify();
    shift_ = (shift_ + count / 4 + 1000) % count;
    if (how == "copy") upload_list();
    if (how == "kernel") fill_list<<<blocks, threads>>>(list_, shift_);
    if (how == "hidden") fill_hidden_list<<<blocks, threads>>>(~size_t(list_), shift_);
    if (how == "free")
      for (unsigned* array : {values_, gathered_, list_}) check(cudaFree(array));
    if (how == "reset") check(cudaDeviceReset());
    if (how == "free" || how == "reset") allocate();
  }

  void verify() const {
    std::vector<unsigned> found(count);
    check(cudaMemcpy(found.data(), values_, bytes, cudaMemcpyDeviceToHost));
    if (found == expected_) return;
    std::puts("wrong values");
    std::exit(1);
  }

private:
  void allocate() {
    for (unsigned** array : {&list_, &values_, &gathered_}) check(cudaMalloc(array, bytes));
    check(cudaMemcpy(values_, expected_.data(), bytes, cudaMemcpyHostToDevice));
    upload_list();
  }

  void upload_list() {
    std::vector<unsigned> list(count);
    for (unsigned i = 0; i < count; ++i) list[i] = index_for(i, shift_);
    check(cudaMemcpy(list_, list.data(), bytes, cudaMemcpyHostToDevice));
  }

  unsigned *values_, *gathered_, *list_;
  unsigned shift_ = 0;
  std::vector<unsigned> expected_ = std::vector<unsigned>(count);
};

unsigned checkpoints_in_a_slice = 1, checkpoints = 0;

} // namespace

/// A slice's time is up after a fixed number of checkpoints.
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const int status = read_real_clock(clock, time);
  if (is_in_a_search() && ++checkpoints % checkpoints_in_a_slice == 0) time->tv_sec += 1 << 20;
  return status;
}

int main(int, char** argv) {
  checkpoints_in_a_slice = std::atoi(argv[2]);
  const std::string disturbance = argv[3];
  Mesh mesh;
  bool is_disturbed = false;
  for (int lap = std::atoi(argv[1]); lap > 0; --lap) {
    // A search goes on in whichever thread launches next.
    lap % 2 ? mesh.lap() : std::thread(&Mesh::lap, &mesh).join();
    // Only once, since a second time could make up for footprints that the first has left stale.
    if (checkpoints == 0 || std::exchange(is_disturbed, true)) continue;
    if (disturbance == "exit") break;
    mesh.disturb(disturbance);
  }
  mesh.verify();
  std::puts("PASS");
}
