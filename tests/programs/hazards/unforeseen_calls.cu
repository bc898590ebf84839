// Stored calls that a twin cannot follow, and blocks of the heap that come and go.
#include "../compatibility/check.h"

constexpr int blocks = 32, threads = 32, count = blocks * threads;

struct Term {
  __device__ virtual ~Term() {}
  __device__ virtual int at(int i) const = 0;
};
struct Lookup : Term {
  const int* table;
  __device__ explicit Lookup(const int* table) : table(table) {}
  __device__ int at(int i) const override { return table[i]; }
};
struct Reversed : Term {
  const Term* inner;
  __device__ explicit Reversed(const Term* inner) : inner(inner) {}
  __device__ int at(int i) const override { return inner->at(count - 1 - i) + 1; }
};

__device__ int thread() { return blockIdx.x * blockDim.x + threadIdx.x; }
__global__ void number(int* table, int first) { table[thread()] = first + thread(); }
__global__ void start(Term** term, const int* table) { *term = new Lookup(table); }
__global__ void wrap(Term** term) { *term = new Reversed(*term); }
__global__ void evaluate(Term* const* term, int* out) { out[thread()] = (*term)->at(thread()); }

using Function = int (*)(int);
__device__ int negated(int i) { return -i; }
__device__ int squared(int i) { return i * i; }
__device__ Function functions[] = {negated, squared};

__global__ void compare(Function function, int* out) {
  out[thread()] = function == negated ? 7 : function(thread());
}
__global__ void replace(Function* slots, int* out) {
  slots[thread()] = functions[thread() % 2];
  __syncthreads();
  out[thread()] = slots[thread() ^ 1](thread());
}

__global__ void churn(int words, int* out) {
  int* scratch = new int[words];
  scratch[0] = scratch[words - 1] = thread();
  out[thread()] = *static_cast<volatile int*>(scratch) + scratch[words - 1];
  delete[] scratch;
}

int main() {
  Results<int, count> table, out;
  Results<Term*, 1> term;
  const auto check = [&](auto value_at) {
    const int* found = out.fetch();
    for (int i = 0; i < count; ++i) CHECK(found[i] == value_at(i));
  };
  const auto nest = [&] {
    start<<<1, 1>>>(term.device, table.device);
    for (int depth = 0; depth < 6; ++depth) {
      number<<<blocks, threads>>>(table.device, 10 * depth);
      evaluate<<<blocks, threads>>>(term.device, out.device);
      check([&](int i) { return 11 * depth + (depth % 2 ? count - 1 - i : i); });
      wrap<<<1, 1>>>(term.device);
    }
  };
  nest();

  Function known[2];
  CHECK_CUDA(cudaMemcpyFromSymbol(known, functions, sizeof known));
  compare<<<blocks, threads>>>(known[0], out.device);
  check([](int) { return 7; });
  Results<Function, count> slots;
  replace<<<blocks, threads>>>(slots.device, out.device);
  check([](int i) { return i % 2 ? -i : i * i; });

  // In all, this is more than the tracked heap holds.
  for (int round = 0; round < 20; ++round) {
    churn<<<blocks, threads>>>(256, out.device);
    check([](int i) { return 2 * i; });
  }
  nest();
  puts("PASS");
}
