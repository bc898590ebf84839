// Kernels whose indices nothing bounds, and which would touch other bytes in a trial than in their
// launch if the trial were careless. No entry of the table is zero, so a missing copy shows.
#include "../compatibility/check.h"

#include <vector>

constexpr int count = 1 << 19, threads = 128, blocks = 64, step = count / (blocks * threads), shift = count / 2;

__constant__ int constant_shift;
__device__ int variable_shift;

__device__ int thread() { return (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x; }

/// The thread's place in the table, moved on by `amount`, in a way that no analysis follows.
__device__ int place(int amount) {
  const int wanted = (thread() * step + amount) % count;
  int low = 0;
  for (int high = count; high - low > 1;) ((low + high) / 2 <= wanted ? low : high) = (low + high) / 2;
  return low;
}

__global__ void number(int* table, int first) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  table[at] = first + at;
}

// Either outcome of these races is right.
__global__ void reads_earlier_block(const int* table, int* flag, int* out) {
  if (thread() == 0) *flag = shift;
  out[thread()] = table[place(*flag)];
}
__global__ void reads_later_thread(const int* table, int* flags, const int* same_flags, int* out) {
  flags[thread()] = shift;
  out[thread()] = table[place(same_flags[thread() | 1])];
}
__global__ void reads_clock(const int* table, int* out) {
  out[thread()] = table[place(blockIdx.x % 8 == 0 && threadIdx.x == 0 ? (clock64() >> 4) % 16 * (count / 16) : 0)];
}

/// Without a warp's lockstep, the neighbour's store would come too late and the loop never end.
__global__ void waits_for_neighbour(const int* table, int* flags, const int* same_flags, int* out) {
  flags[thread()] = 1;
  const int factor = threadIdx.x % 32 == 31 ? 1 : same_flags[thread() + 1];
  for (unsigned reach = 1; reach < 4; reach += reach * factor) out[thread()] = table[place(reach)];
}

// A trial has its stack and its arrays elsewhere.
__device__ int scattered_by(size_t number) {
  return threadIdx.x == 0 ? (number * 2654435761U >> 7) % (blocks * threads) * step : 0;
}
__global__ void by_address_of_local(const int* table, int* out) {
  int local[4] = {};
  out[thread()] = table[place(scattered_by(reinterpret_cast<size_t>(&local[blockIdx.x % 4]) >> 4))];
}
__global__ void by_distance_to_variable(const int* table, int* out) {
  out[thread()] = table[place(scattered_by(size_t(table - &variable_shift) >> 4))];
}

__global__ void by_argument(const int* table, int amount, int* out) { out[thread()] = table[place(amount)]; }
__global__ void by_constant(const int* table, int* out) { out[thread()] = table[place(constant_shift)]; }
__global__ void by_variable(const int* table, int* out) { out[thread()] = table[place(variable_shift)]; }
__global__ void set_variable(int amount) {
  if (thread() == blocks * threads - 1) variable_shift = amount;
}
__global__ void by_memory(const int* table, const int* amounts, int* out) {
  out[thread()] = table[place(amounts[thread()])];
}

/// A trial must leave no trace, and each thread must find its own store.
__global__ void in_place(int* table, int* out) {
  const int at = place(0);
  table[at] += shift;
  out[thread()] = table[place(table[place(0)] - at - shift)];
}

/// A trial gives it zeros, on which it changes nothing.
__global__ void lower(int* table) {
  int* const entry = table + place(shift);
  int old = *entry, assumed;
  do {
    assumed = old;
    old = atomicCAS(entry, assumed, min(assumed, 1));
  } while (assumed != old);
}

__global__ void scatter(int* table) { table[place(shift + 1)] = -thread(); }

int *table, *flags, *out;

std::vector<int> download(const int* data, int size) {
  std::vector<int> found(size);
  CHECK_CUDA(cudaMemcpy(found.data(), data, size * sizeof(int), cudaMemcpyDeviceToHost));
  return found;
}

/// Gives the table new values, so that every copy of it is stale. Returns the first.
int renew() {
  static int first = 0;
  first += 2 * count;
  number<<<count / threads, threads>>>(table, first);
  CHECK_CUDA(cudaMemset(flags, 0, blocks * threads * sizeof(int)));
  return first;
}

/// Each thread must have found the entry at its place, moved on by `amount` and any multiple of `period`.
void check(int first, int amount, int period = count) {
  const std::vector<int> found = download(out, blocks * threads);
  for (int at = 0; at < blocks * threads; ++at) {
    CHECK(first <= found[at] && found[at] < first + count);
    CHECK((found[at] - first - at * step - amount) % period == 0);
  }
}

int main() {
  CHECK_CUDA(cudaMalloc(&table, count * sizeof(int)));
  CHECK_CUDA(cudaMalloc(&flags, blocks * threads * sizeof(int)));
  CHECK_CUDA(cudaMalloc(&out, blocks * threads * sizeof(int)));

  int first = renew();
  reads_earlier_block<<<blocks, threads>>>(table, flags, out);
  check(first, 0, shift);
  first = renew();
  reads_later_thread<<<blocks, threads>>>(table, flags, flags, out);
  check(first, 0, shift);
  first = renew();
  reads_clock<<<blocks, threads>>>(table, out);
  check(first, 0, count / 16);

  first = renew();
  waits_for_neighbour<<<blocks, threads>>>(table, flags, flags, out);
  check(first, 2);
  first = renew();
  by_address_of_local<<<blocks, threads>>>(table, out);
  check(first, 0, step);
  first = renew();
  by_distance_to_variable<<<blocks, threads>>>(table, out);
  check(first, 0, step);

  // There are more of these launches than a kernel gets trials.
  for (int amount = 0; amount < count; amount += count / 6) {
    first = renew();
    by_argument<<<dim3(8, blocks / 8), threads>>>(table, amount, out);
    check(first, amount);
    first = renew();
    CHECK_CUDA(cudaMemcpyToSymbol(constant_shift, &amount, sizeof amount));
    by_constant<<<blocks, threads>>>(table, out);
    check(first, amount);
    first = renew();
    set_variable<<<blocks, threads>>>(amount);
    by_variable<<<blocks, threads>>>(table, out);
    check(first, amount);
    first = renew();
    const std::vector<int> amounts(blocks * threads, amount);
    CHECK_CUDA(cudaMemcpyAsync(flags, amounts.data(), amounts.size() * sizeof(int), cudaMemcpyHostToDevice));
    by_memory<<<blocks, threads>>>(table, flags, out);
    check(first, amount);
  }

  number<<<count / threads, threads>>>(table, 0);
  in_place<<<blocks, threads>>>(table, out);
  const std::vector<int> own = download(out, blocks * threads);
  for (int at = 0; at < blocks * threads; ++at) CHECK(own[at] == at * step + shift);

  first = renew();
  lower<<<blocks, threads>>>(table);
  scatter<<<blocks, threads>>>(table);
  const std::vector<int> found = download(table, count);
  for (int at = 0; at < count; ++at)
    CHECK(found[at] == (at % step == 0 ? 1 : at % step == 1 ? -((at + shift) % count / step) : first + at));
  puts("PASS");
}
